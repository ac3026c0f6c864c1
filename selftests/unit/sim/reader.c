// SPDX-License-Identifier: GPL-2.0
/* What programs read: messages, control messages and events. */

#include "sim/presence.h"

static void take_completions(const struct program *program, const struct rds_zcopy_cookies *done)
{
	for (u32 i = 0; i < done->num; i++)
		zerocopy_completed(program, done->cookies[i]);
}

static void take_status(struct program *program, const struct rds_rdma_notify *notify)
{
	if (notify->user_token & RECEIPT_TOKEN)
		receipt_status(program, notify);
	else
		remote_status(program, notify);
}

/* Returns the cookie that rode on the message, or 0. */
static u64 take_control(struct program *program, const struct node_message *call)
{
	struct msghdr header = {
		.msg_control = call->control,
		.msg_controllen = call->control_len,
	};
	struct cmsghdr *cmsg;
	u64 cookie = 0;

	for_each_cmsghdr(cmsg, &header) {
		switch (cmsg->cmsg_level == SOL_RDS ? cmsg->cmsg_type : 0) {
		case RDS_CMSG_RDMA_DEST:
			cookie = *(u64 *)CMSG_DATA(cmsg);
			break;
		case RDS_CMSG_RDMA_STATUS:
			take_status(program, CMSG_DATA(cmsg));
			break;
		case RDS_CMSG_CONG_UPDATE:
			program->unstalled |= *(u64 *)CMSG_DATA(cmsg);
			sim_wake(&program->unstalled);
			break;
		case RDS_CMSG_ZCOPY_COMPLETION:
			take_completions(program, CMSG_DATA(cmsg));
			break;
		}
	}
	return cookie;
}

/* Returns false if there is none. An overflow is told in an event, which itself needs memory. */
bool read_event(struct program *program, struct rdsib_event *event)
{
	while (node_poll(&program->sock, EPOLLERR, 0)) {
		struct node_message call = {
			.parts = { { event, sizeof(*event) } },
			.flags = MSG_ERRQUEUE,
		};
		int len = node_receive(&program->sock, &call);

		if (len == sizeof(*event))
			return true;
		sim_require(len == -ENOMEM && sim_host->failed_allocations,
			    "a receive of an event gives %d", len);
		sim_sleep(10 * MS);
	}
	return false;
}

/* With presence, another task reads them. */
static void read_events(struct program *program)
{
	struct rdsib_event event;

	while (!world.plan.presence && read_event(program, &event))
		ledger_event(program, &event);
}

/* The socket has no other reader, so a message that SIOCINQ has measured is the next one read. */
static void read_once(struct program *program, u8 *buffer, unsigned int flags)
{
	int expected = sim_one_in(8) ? node_query(&program->sock, SIOCINQ) : 0;
	u64 control[32], cookie;
	struct node_message call = {
		.parts = { { buffer, world.plan.longest } },
		.control = control,
		.control_len = sizeof(control),
		.flags = flags,
	};
	int len = node_receive(&program->sock, &call);

	if (len < 0) {
		sim_require(len == -EAGAIN ? flags & MSG_DONTWAIT : len == -ETIMEDOUT ||
			    program->told_to_close, "a receive gives %d", len);
		return;
	}
	sim_require(!(call.flags & (MSG_TRUNC | MSG_CTRUNC)), "a message is longer than any sent");
	cookie = take_control(program, &call);
	if (ipv6_addr_any(&call.name.addr))
		return;
	sim_require(!expected || len == expected, "SIOCINQ gave %d for %d bytes", expected, len);
	ledger_read(program, &call.name, buffer, len, cookie);
}

static void sleep_until_woken(struct program *program)
{
	u64 alarm = sim_one_in(2) ? SIM_NEVER : sim_now + sim_random() % world.plan.duration;

	sim_wait_until(&program->asleep, !program->asleep || signal_pending(current), alarm);
	program->asleep = false;
}

void read_messages(struct program *program, void *unused)
{
	u8 *buffer = sim_alloc(sim_host, world.plan.longest, 0);
	/* A zero-copy completion by itself ends a poll, but not a blocking receive. */
	bool polls = sim_one_in(2) || sock_flag(program->sock.sk, SOCK_ZEROCOPY);

	if (program->asleep)
		sleep_until_woken(program);
	while (!signal_pending(current)) {
		ledger_check_backlog(program);
		if (polls)
			node_poll(&program->sock, EPOLLIN | (world.plan.presence ? 0 : EPOLLERR),
				  MAX_SCHEDULE_TIMEOUT);
		read_once(program, buffer, polls ? MSG_DONTWAIT : 0);
		read_events(program);
		if (program->read_pause && world.faulty)
			program_pause(sim_below(program->read_pause));
	}
	sim_free(buffer);
}
