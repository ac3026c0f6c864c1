/* SPDX-License-Identifier: GPL-2.0 */
/*
 * rdsctl bench. It uses the plain socket interface alone, so it also runs on
 * Linux's RDS. The port says what the server does, so only a request for a block
 * has a header.
 */
#ifndef RDSCTL_BENCH_H
#define RDSCTL_BENCH_H

#include <json-c/json.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "address.h"

#define BENCH_PORT 18640
#define BENCH_MAX_SIZE (16 << 20)
#define BENCH_MAX_ADDRESSES 1024
#define BENCH_MAX_DEPTH 4096

/* The server's ports, counted from its first. */
enum service {
	SERVICE_ECHO,		/* sends each message back */
	SERVICE_SINK,		/* answers only an empty message, which so marks an end */
	SERVICE_DEAF,		/* is not read */
	SERVICE_REQUEST,	/* moves a lent block, or else empties the deaf port, and answers */
	SERVICE_COUNT
};

/* This has room for the control messages of any send, or for 32 statuses. */
union control {
	struct cmsghdr first;
	char bytes[1024];
};

#define for_each_cmsg(cmsg, header) \
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(header); cmsg; cmsg = CMSG_NXTHDR(header, cmsg))

/* bench_socket.c. These exit on failure. */
int bench_open(const struct address *local, uint16_t port);
void bench_fit_buffers(int fd, size_t bytes);
void *bench_alloc(size_t count, size_t size);
uint16_t bench_parse_port(const char *text);
uint16_t bench_first_port(uint16_t given, uint16_t otherwise);
struct address bench_nth_address(const struct address *first, unsigned int n);
void bench_announce(void);

/* Gives @header one control message of RDS, which is kept in @control. */
void bench_attach(struct msghdr *header, union control *control, int type, const void *data,
		  size_t size);
bool bench_cmsg_is(const struct cmsghdr *cmsg, int type, size_t size);

/* One of a client's sockets, and the server address that it talks to. */
struct flow {
	int fd;
	struct address peer;
	const char *server;	/* the verb that the peer must be running */
	unsigned int lent;	/* zero-copy sends whose completions have not been read */
	uint64_t completed;
};

struct client {
	const char *server;		/* each flow gets a copy */
	const char *local_text;		/* as -I gave it, or NULL */
	struct address local, peer;
	unsigned int locals, peers;	/* how many consecutive addresses of each */
	uint16_t port;
	size_t size;
	uint64_t count;
	int64_t duration_us, timeout_us;
	unsigned int depth;		/* requests in flight, or messages in a sendmmsg */
	bool zerocopy;
	bool writes;			/* the server writes the blocks, and does not read them */

	unsigned int flow_count;
	struct flow *flows;
	char *buffer, *blocks;
	int64_t setup_us;
	atomic_bool stop;		/* ends a run from another thread */
};

#define CLIENT_OPTIONS ":s:t:c:n:a:A:I:p:W:"

/* bench_client.c. These exit on failure. */
struct client client_defaults(void);
void client_option(struct client *client, int option);
void client_last_words(struct client *client, char **argv);
void client_open(struct client *client);
void client_close(struct client *client);
_Noreturn void client_fail(const struct flow *flow, const char *what);
socklen_t client_target(const struct client *client, const struct flow *flow,
			enum service service, union socket_address *name);
void client_send(const struct client *client, const struct flow *flow, enum service service,
		 size_t size);
void client_receive(const struct client *client, const struct flow *flow, size_t size);

/* Sends an empty message on each of the first @flows flows, and waits for the answers. */
void client_call(const struct client *client, unsigned int flows, enum service service);
bool client_goes_on(const struct client *client, uint64_t sent, int64_t elapsed_us);
json_object *client_result(const struct client *client, uint64_t messages, int64_t elapsed_us);
void print_result(json_object *result);

/* bench_stream.c. Streams on an open client. */
json_object *run_stream(struct client *client);

/* The two halves of a round trip. The first request has the number 0. */
struct exchange {
	void (*ask)(const struct client *client, const struct flow *flow, uint64_t number);
	void (*await)(const struct client *client, const struct flow *flow, uint64_t number);
};

/* bench_rtt.c. Times round trips on an open client. */
json_object *run_exchanges(const struct client *client, const struct exchange *exchange);

/* A server's memory for blocks is allocated and filled as requests reach it. */
struct store {
	char *memory;
	size_t filled;
};

struct block_server {
	int fd;
	struct store source, target;
};

/* bench_block.c. Has the server move blocks of an open client. */
json_object *run_blocks(struct client *client);

/* Gives false if @message is neither a request for a block nor the statuses of earlier ones. */
bool serve_blocks(struct block_server *server, struct mmsghdr *message);

#endif
