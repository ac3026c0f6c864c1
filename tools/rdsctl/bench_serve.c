// SPDX-License-Identifier: GPL-2.0
/* rdsctl bench serve. Each port has a thread, so that bulk holds up no echo in here. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "args.h"
#include "bench.h"
#include "host.h"
#include "output.h"
#include "rdsctl.h"

#define BATCH 16

struct port {
	enum service service;
	int fd;
	int deaf_fd;	/* on the same address */
	size_t largest;
	struct block_server blocks;
};

static void empty_port(int fd)
{
	char byte;

	while (recv(fd, &byte, sizeof(byte), MSG_DONTWAIT) >= 0)
		;
}

static void serve_message(struct port *port, struct mmsghdr *message)
{
	const struct msghdr *header = &message->msg_hdr;

	if (port->service == SERVICE_REQUEST && serve_blocks(&port->blocks, message))
		return;
	if (message->msg_len > port->largest) {
		port->largest = message->msg_len;
		bench_fit_buffers(port->fd, port->largest);
	}
	if (port->service == SERVICE_SINK && message->msg_len)
		return;
	if (port->service == SERVICE_REQUEST)
		empty_port(port->deaf_fd);
	if (sendto(port->fd, header->msg_iov->iov_base, message->msg_len, 0, header->msg_name,
		   header->msg_namelen) < 0)
		warn("cannot answer a message of %u bytes", message->msg_len);
}

static void *serve_port(void *data)
{
	struct iovec buffer = { bench_alloc(1, BENCH_MAX_SIZE), BENCH_MAX_SIZE };
	struct port *port = data;
	/* A batch shares one buffer, so only what is thrown away comes in batches. */
	int batch = port->service == SERVICE_SINK ? BATCH : 1;
	union socket_address senders[BATCH];
	struct mmsghdr messages[BATCH];
	union control control;

	for (;;) {
		int count;

		for (int i = 0; i < batch; i++)
			messages[i].msg_hdr = (struct msghdr){
				.msg_name = &senders[i],
				.msg_namelen = sizeof(senders[i]),
				.msg_iov = &buffer,
				.msg_iovlen = 1,
			};
		if (port->service == SERVICE_REQUEST) {
			messages->msg_hdr.msg_control = &control;
			messages->msg_hdr.msg_controllen = sizeof(control);
		}
		count = recvmmsg(port->fd, messages, batch, MSG_WAITFORONE, NULL);
		if (count < 0 && errno != EINTR)
			err(EXIT_FAILURE, "cannot receive");
		for (int i = 0; i < count; i++)
			serve_message(port, &messages[i]);
	}
	return NULL;
}

static void serve_address(const struct address *address, uint16_t first_port)
{
	int deaf_fd = bench_open(address, first_port + SERVICE_DEAF);

	for (enum service service = 0; service < SERVICE_COUNT; service++) {
		struct port *port;
		pthread_t thread;

		if (service == SERVICE_DEAF)
			continue;
		port = bench_alloc(1, sizeof(*port));
		port->service = service;
		port->fd = bench_open(address, first_port + service);
		port->deaf_fd = deaf_fd;
		port->blocks.fd = port->fd;
		errno = pthread_create(&thread, NULL, serve_port, port);
		if (errno)
			err(EXIT_FAILURE, "cannot start a thread");
	}
}

/* Of a name's several addresses, those that RDMA cannot reach are passed over. */
static void serve_host(const char *text, unsigned int count, uint16_t port)
{
	struct host host = parse_local_host("ADDR", text);
	bool served = false;

	for_each_address(first, &host) {
		if (host.count > 1 && (first->scope || !has_rdma_port(first)))
			continue;
		for (unsigned int i = 0; i < count; i++) {
			struct address address = bench_nth_address(first, i);

			serve_address(&address, bench_first_port(host.port, port));
		}
		served = true;
	}
	if (!served)
		errx(EXIT_FAILURE, "no address of %s has an RDMA device here", escaped(text));
	free(host.addresses);
}

int bench_serve(int argc, char **argv)
{
	uint16_t port = BENCH_PORT;
	unsigned int count = 1;
	const char *word;
	int option;

	while ((option = next_option(argc, argv, ":A:p:", NULL)) != -1) {
		if (option == 'A')
			count = parse_number("-A", optarg, 1, BENCH_MAX_ADDRESSES);
		else
			port = bench_parse_port(optarg);
	}
	for (word = needed_word(argv, "ADDR"); word; word = next_word(argv))
		serve_host(word, count, port);
	bench_announce();
	for (;;)
		pause();
}
