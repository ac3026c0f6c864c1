/* SPDX-License-Identifier: GPL-2.0 */
/*
 * rdsctl bench. It uses the plain socket interface alone, so it also runs on
 * Linux's RDS. Messages have no header: the port says what the server does.
 */
#ifndef RDSCTL_BENCH_H
#define RDSCTL_BENCH_H

#include <json-c/json.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "address.h"

#define BENCH_PORT 18640
#define BENCH_MAX_SIZE (16 << 20)
#define BENCH_MAX_ADDRESSES 1024

/* The server's ports, counted from its first. */
enum service {
	SERVICE_ECHO,		/* sends each message back */
	SERVICE_SINK,		/* answers only an empty message, which so marks an end */
	SERVICE_DEAF,		/* is not read */
	SERVICE_RELEASE,	/* empties the deaf port, then answers */
	SERVICE_COUNT
};

/* bench_socket.c. These exit on failure. */
int bench_open(const struct address *local, uint16_t port);
void bench_fit_buffers(int fd, size_t bytes);
void *bench_alloc(size_t count, size_t size);
uint16_t bench_parse_port(const char *text);
uint16_t bench_first_port(uint16_t given, uint16_t otherwise);
struct address bench_nth_address(const struct address *first, unsigned int n);

/* One of a client's sockets, and the server address that it talks to. */
struct flow {
	int fd;
	struct address peer;
};

struct client {
	const char *local_text;		/* as -I gave it, or NULL */
	struct address local, peer;
	unsigned int locals, peers;	/* how many consecutive addresses of each */
	uint16_t port;
	size_t size;
	uint64_t count;
	int64_t duration_us, timeout_us;
	unsigned int depth;		/* requests in flight, or messages in a sendmmsg */

	unsigned int flow_count;
	struct flow *flows;
	char *buffer;
	int64_t setup_us;
	atomic_bool stop;		/* ends a stream from another thread */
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

#endif
