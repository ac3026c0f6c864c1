// SPDX-License-Identifier: GPL-2.0
/* The request needs no queue pair, so it goes straight to the kernel's connection manager. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "clock.h"
#include "linux_rds.h"

#include <rdma/rdma_user_cm.h>

#define LINUX_RDS_PORT 18634
#define LINUX_RDS_PORT6 16385
/* Linux takes a major version of 0 for an old peer's, and would accept that. */
#define IMPOSSIBLE_VERSION 255
/* Its reject is this int, in its own byte order. rdsib's is all zeros. */
#define LINUX_INCOMPATIBLE 1

/* The kernel's header leaves these numbers to librdmacm. */
#define QP_TYPE_RC 2
#define EVENT_ADDR_RESOLVED 0
#define EVENT_ROUTE_RESOLVED 2
#define EVENT_REJECTED 8
#define REJECT_INVALID_SERVICE 8
#define REJECT_BY_CONSUMER 28

struct attempt {
	int fd;
	uint32_t id;
	int64_t deadline_us;
	struct rdma_ucm_event_resp event;	/* the latest */
};

/* The functions of an attempt give 0 or -errno. */
static int command(const struct attempt *attempt, uint32_t code, const void *request,
		   uint16_t size, uint16_t response_size)
{
	const struct rdma_ucm_cmd_hdr header = { code, size, response_size };
	char message[sizeof(header) + sizeof(struct rdma_ucm_connect)];

	memcpy(message, &header, sizeof(header));
	memcpy(message + sizeof(header), request, size);
	return write(attempt->fd, message, sizeof(header) + size) < 0 ? -errno : 0;
}

static int next_event(struct attempt *attempt)
{
	const struct rdma_ucm_get_event get = { .response = (uintptr_t)&attempt->event };

	if (poll_until(attempt->fd, attempt->deadline_us) <= 0)
		return -ETIMEDOUT;
	return command(attempt, RDMA_USER_CM_CMD_GET_EVENT, &get, sizeof(get),
		       sizeof(attempt->event));
}

static int expect_event(struct attempt *attempt, uint32_t expected)
{
	return next_event(attempt) ?: attempt->event.event == expected ? 0 : -EHOSTUNREACH;
}

static uint32_t time_left_ms(const struct attempt *attempt)
{
	return MIN(MAX((attempt->deadline_us - now_us()) / US_PER_MS, 1), INT32_MAX);
}

/* The kernel drops the events of an id whose uid is 0. */
static int create_id(struct attempt *attempt)
{
	struct rdma_ucm_create_id_resp created = {};
	const struct rdma_ucm_create_id create = {
		.uid = 1, .response = (uintptr_t)&created, .ps = RDMA_PS_TCP, .qp_type = QP_TYPE_RC,
	};
	int error = command(attempt, RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create),
			    sizeof(created));

	attempt->id = created.id;
	return error;
}

static int resolve_address(struct attempt *attempt, const struct address *local,
			   const struct address *peer)
{
	struct rdma_ucm_resolve_ip ends = { .id = attempt->id, .timeout_ms = time_left_ms(attempt) };
	uint16_t port = address_is_ipv4(peer) ? LINUX_RDS_PORT : LINUX_RDS_PORT6;
	union socket_address from = {}, to = {};

	address_to_socket(local, 0, &from);
	address_to_socket(peer, port, &to);
	ends.src_addr = from.v6;
	ends.dst_addr = to.v6;
	return command(attempt, RDMA_USER_CM_CMD_RESOLVE_IP, &ends, sizeof(ends), 0) ?:
	       expect_event(attempt, EVENT_ADDR_RESOLVED);
}

static int resolve_route(struct attempt *attempt)
{
	const struct rdma_ucm_resolve_route route = { attempt->id, time_left_ms(attempt) };

	return command(attempt, RDMA_USER_CM_CMD_RESOLVE_ROUTE, &route, sizeof(route), 0) ?:
	       expect_event(attempt, EVENT_ROUTE_RESOLVED);
}

/* It names queue pair 0, which no connection has, so the peer takes none for stale. */
static int send_greeting(struct attempt *attempt, const struct address *local,
			 const struct address *peer)
{
	size_t skipped = address_is_ipv4(peer) ? IPV4_PREFIX_BITS / 8 : 0;
	size_t size = sizeof(peer->ip) - skipped;
	struct rdma_ucm_connect request = {
		.conn_param = { .private_data_len = 2 * size + 1, .valid = true },
		.id = attempt->id,
	};
	uint8_t *greeting = request.conn_param.private_data;

	memcpy(greeting, local->ip.s6_addr + skipped, size);
	memcpy(greeting + size, peer->ip.s6_addr + skipped, size);
	greeting[2 * size] = IMPOSSIBLE_VERSION;
	return command(attempt, RDMA_USER_CM_CMD_CONNECT, &request, sizeof(request), 0) ?:
	       next_event(attempt);
}

static int judge_answer(const struct rdma_ucm_event_resp *event)
{
	uint32_t reason;

	if (event->event != EVENT_REJECTED)
		return (int32_t)event->status < 0 ? (int32_t)event->status : LINUX_PORT_OTHER;
	if (event->status == REJECT_INVALID_SERVICE)
		return LINUX_PORT_UNUSED;
	if (event->status != REJECT_BY_CONSUMER)
		return -ECONNREFUSED;
	memcpy(&reason, event->param.conn.private_data, sizeof(reason));
	if (reason == LINUX_INCOMPATIBLE || __builtin_bswap32(reason) == LINUX_INCOMPATIBLE)
		return LINUX_PORT_LINUX;
	return reason ? LINUX_PORT_OTHER : LINUX_PORT_RDSIB;
}

int ask_linux_port(const struct address *local, const struct address *peer, int64_t timeout_us)
{
	struct attempt attempt = {
		.fd = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK),
		.deadline_us = now_us() + timeout_us,
	};
	int result;

	if (attempt.fd < 0)
		return -errno;
	result = create_id(&attempt) ?: resolve_address(&attempt, local, peer) ?:
		 resolve_route(&attempt) ?: send_greeting(&attempt, local, peer) ?:
		 judge_answer(&attempt.event);
	close(attempt.fd);
	return result;
}
