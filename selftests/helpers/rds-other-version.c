// SPDX-License-Identifier: GPL-2.0
/*
 * Stands in for an rdsib of the next protocol version: listens at ADDRESS,
 * prints "ready", and rejects each request for its version.
 */
#include <err.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/util.h"

#define RDSIB_PORT 6556
#define EVENT_CONNECT_REQUEST 4
#define QP_TYPE_RC 2

/* The magic, version 6 and the reason VERSION; see Documentation/protocol.rst. */
#define REJECT_DATA { 'R', 'D', 'S', 'I', 6, 2 }
#define REJECT_SIZE 16

static int manager;

static void command(uint32_t code, const void *request, uint16_t size, uint16_t response_size)
{
	const struct rdma_ucm_cmd_hdr header = { code, size, response_size };
	char message[sizeof(header) + sizeof(struct rdma_ucm_reject)];

	memcpy(message, &header, sizeof(header));
	memcpy(message + sizeof(header), request, size);
	if (write(manager, message, sizeof(header) + size) < 0)
		err(1, "rdma_cm command %u", code);
}

static void listen_at(union address address)
{
	struct rdma_ucm_create_id_resp created = {};
	const struct rdma_ucm_create_id create = {
		.response = (uintptr_t)&created, .ps = RDMA_PS_TCP, .qp_type = QP_TYPE_RC,
	};
	struct rdma_ucm_bind_ip binding = { .addr = address.in6 };
	struct rdma_ucm_listen listening = {};

	command(RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create), sizeof(created));
	binding.id = created.id;
	command(RDMA_USER_CM_CMD_BIND_IP, &binding, sizeof(binding), 0);
	listening.id = created.id;
	command(RDMA_USER_CM_CMD_LISTEN, &listening, sizeof(listening), 0);
}

static void reject_next(void)
{
	struct rdma_ucm_reject reject = {
		.private_data = REJECT_DATA, .private_data_len = REJECT_SIZE,
	};
	struct rdma_ucm_event_resp event = {};
	const struct rdma_ucm_get_event get = { .response = (uintptr_t)&event };

	command(RDMA_USER_CM_CMD_GET_EVENT, &get, sizeof(get), sizeof(event));
	reject.id = event.id;
	if (event.event == EVENT_CONNECT_REQUEST)
		command(RDMA_USER_CM_CMD_REJECT, &reject, sizeof(reject), 0);
}

int main(int argc, char **argv)
{
	union address address;

	if (argc != 2 || !address_parse(argv[1], &address))
		errx(2, "usage: rds-other-version ADDRESS");
	manager = open("/dev/infiniband/rdma_cm", O_RDWR);
	if (manager < 0)
		err(1, "/dev/infiniband/rdma_cm");
	listen_at(with_port(address, RDSIB_PORT));
	puts("ready");
	fflush(stdout);
	for (;;)
		reject_next();
}
