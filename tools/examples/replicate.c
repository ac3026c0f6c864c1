// SPDX-License-Identifier: GPL-2.0
/*
 * The leader sends each line of its input to a group, and says when every living follower has it.
 * It has no heartbeats, acks or timers: a follower that dies has left the group.
 */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "endpoint.h"

#include <linux/rds.h>
#include <linux/rdsib.h>

static char line[4096];

static void set_events(int fd, int on)
{
	if (setsockopt(fd, SOL_RDS, RDSIB_EVENTS, &on, sizeof(on)))
		err(1, "RDSIB_EVENTS");
}

static void read_event(int fd)
{
	struct rdsib_event event;
	char host[INET_ADDRSTRLEN];

	if (recv(fd, &event, sizeof(event), MSG_ERRQUEUE) != sizeof(event))
		err(1, "MSG_ERRQUEUE");
	inet_ntop(AF_INET, event.addr + 12, host, sizeof(host));
	if (event.type == RDSIB_EVENT_PORT_UP) {
		printf("follower %s:%u joined\n", host, ntohs(event.port));
	} else if (event.type == RDSIB_EVENT_PORT_DOWN) {
		printf("follower %s:%u dropped: %s\n", host, ntohs(event.port),
		       event.reason < RDSIB_DOWN_UNREACHABLE ? "it ended" : "its node was lost");
	} else if (event.type == RDSIB_EVENT_OVERFLOW) {
		/* Turning events on tells of the present members. */
		puts("events were lost; these are the followers now");
		set_events(fd, 0);
		set_events(fd, 1);
	}
}

static void send_record(int fd, struct sockaddr_in *group, __u64 number)
{
	const struct rdsib_receipt_args args = { number, RDSIB_RECEIPT_NOTIFY_ME };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(args))] = { 0 };
	struct iovec data = { line, strlen(line) };
	const struct msghdr message = {
		.msg_name = group, .msg_namelen = sizeof(*group),
		.msg_iov = &data, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	struct cmsghdr *cmsg = CMSG_FIRSTHDR(&message);

	cmsg->cmsg_len = CMSG_LEN(sizeof(args));
	cmsg->cmsg_level = SOL_RDS;
	cmsg->cmsg_type = RDSIB_CMSG_RECEIPT;
	memcpy(CMSG_DATA(cmsg), &args, sizeof(args));
	if (sendmsg(fd, &message, 0) < 0)
		err(1, "sendmsg");
}

/* Returns how many receipts there were: one, or none if somebody sent the leader a message. */
static int read_receipt(int fd)
{
	struct rds_rdma_notify receipt;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(receipt))];
	struct msghdr message = { .msg_control = control, .msg_controllen = sizeof(control) };
	const struct cmsghdr *cmsg;

	if (recvmsg(fd, &message, 0) < 0)
		err(1, "recvmsg");
	cmsg = CMSG_FIRSTHDR(&message);
	if (!cmsg || cmsg->cmsg_type != RDS_CMSG_RDMA_STATUS)
		return 0;
	memcpy(&receipt, CMSG_DATA(cmsg), sizeof(receipt));
	printf("record %llu %s\n", receipt.user_token,
	       receipt.status == RDS_RDMA_SUCCESS ? "replicated" : "in doubt");
	return 1;
}

static void lead(int fd, struct sockaddr_in group)
{
	struct pollfd watched[] = { { fd, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	__u64 sent = 0, settled = 0;

	/* poll() would not see lines in stdio's buffer. */
	setbuf(stdin, NULL);
	set_events(fd, 1);
	while (watched[1].fd >= 0 || settled < sent) {
		if (poll(watched, 2, -1) < 0)
			err(1, "poll");
		if (watched[0].revents & POLLERR)
			read_event(fd);
		else if (watched[0].revents)
			settled += read_receipt(fd);
		else if (fgets(line, sizeof(line), stdin))
			send_record(fd, &group, ++sent);
		else
			watched[1].fd = -1;
	}
}

static void follow(int fd)
{
	ssize_t len;

	while ((len = recv(fd, line, sizeof(line), 0)) >= 0)
		fwrite(line, 1, len, stdout);
	err(1, "recv");
}

int main(int argc, char **argv)
{
	struct sockaddr_in group;
	int fd;

	if (argc != 6 || (strcmp(argv[1], "lead") && strcmp(argv[1], "follow")))
		errx(2, "usage: rds-example-replicate lead|follow LOCAL PORT GROUP GROUP_PORT");
	fd = bound_socket(endpoint(argv[2], argv[3]));
	group = endpoint(argv[4], argv[5]);
	if (setsockopt(fd, SOL_RDS, RDSIB_JOIN, &group, sizeof(group)))
		err(1, "RDSIB_JOIN");

	setlinebuf(stdout);
	if (!strcmp(argv[1], "lead"))
		lead(fd, group);
	else
		follow(fd);
	return 0;
}
