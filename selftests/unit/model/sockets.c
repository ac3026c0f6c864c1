// SPDX-License-Identifier: GPL-2.0
/* Programs that use the module. Each host has one, with one blocking socket. */

#include "model/model.h"
#include "node/node.h"

#define PORT		4000
#define WARM_TRIPS	100
#define TIMED_TRIPS	1000
#define TIME_LIMIT_NS	(3600 * NSEC_PER_SEC)
#define LAST_ACK_NS	(20 * NSEC_PER_MSEC)

struct batch {
	struct model_stream stream;
	u32 messages;
};

struct echo {
	u32 size;
	u64 total_ns;			/* 0 until the last reply has come */
};

/* Nothing looks at a payload, so all programs share this one. */
static u8 payload[SZ_64K];

static struct rdsib_endpoint endpoint_of(int host)
{
	return (struct rdsib_endpoint) { .addr = node_address(host, 0, false), .port = PORT };
}

static int host_of(const struct rdsib_endpoint *name)
{
	int host = 0;

	while (!sim_device_with(&sim_hosts[host], &name->addr))
		host++;
	return host;
}

static void open_socket(struct socket *sock)
{
	struct rdsib_endpoint name = endpoint_of(sim_host->index);

	sim_address_add(&sim_host->devices[0], &name.addr);
	sim_require(!node_load(), "the module does not load");
	model_apply_sysctls(node_tunables(sim_host));
	sim_require(!node_socket(sock) && !node_bind(sock, &name), "a socket cannot be bound");
	if (!model.socket_kb)
		return;
	/* The kernel doubles the sizes that a program gives. */
	sock->sk->sk_userlocks = SOCK_SNDBUF_LOCK;
	sock->sk->sk_sndbuf = 2 * model.socket_kb * SZ_1K;
	sock->sk->sk_rcvbuf = 2 * model.socket_kb * SZ_1K;
}

static void send_message(struct socket *sock, int host, u32 size)
{
	struct node_message message = { endpoint_of(host), { { payload, size } } };
	int sent = node_send(sock, &message);

	sim_require(sent == size, "a send of %u bytes returns %d", size, sent);
}

/* Returns the host that sent it. */
static int receive_message(struct socket *sock, u32 size)
{
	struct node_message message = { .parts = { { payload, sizeof(payload) } } };
	int received = node_receive(sock, &message);

	sim_require(received == size, "a receive of %u bytes returns %d", size, received);
	return host_of(&message.name);
}

static void read_stream(void *arg)
{
	struct model_stream *stream = arg;
	struct socket sock;

	open_socket(&sock);
	for (;;)
		stream->messages[receive_message(&sock, stream->size)]++;
}

static void write_stream(void *arg)
{
	const struct model_stream *stream = arg;
	struct socket sock;

	open_socket(&sock);
	for (;;)
		send_message(&sock, 0, stream->size);
}

void model_sockets_stream(struct model_stream *stream)
{
	model_world_begin(stream->senders + 1);
	for (int host = 0; host <= stream->senders; host++)
		sim_spawn(&sim_hosts[host], host ? write_stream : read_stream, stream);
	model_stream_measure(stream);
}

static void write_batches(void *arg)
{
	const struct batch *batch = arg;
	struct socket sock;

	open_socket(&sock);
	for (;;) {
		for (u32 i = 0; i < batch->messages; i++)
			send_message(&sock, 0, batch->stream.size);
		sim_wait(batch, SIM_NEVER);
	}
}

static void finish_batch(struct batch *batch)
{
	while (batch->stream.messages[1] < batch->messages)
		sim_require(sim_step(TIME_LIMIT_NS), "a batch never arrives");
	sim_run_for(LAST_ACK_NS);
	batch->stream.messages[1] = 0;
}

/* A first batch warms up. The second goes from idle to idle, so no message counts in part. */
void model_sockets_batch(u32 size, u32 messages, void (*measuring)(bool on))
{
	struct batch batch = { { 1, size }, messages };

	model_world_begin(2);
	sim_spawn(&sim_hosts[0], read_stream, &batch.stream);
	sim_spawn(&sim_hosts[1], write_batches, &batch);
	finish_batch(&batch);
	measuring(true);
	sim_wake(&batch);
	finish_batch(&batch);
	measuring(false);
}

static void serve_echoes(void *arg)
{
	const struct echo *echo = arg;
	struct socket sock;

	open_socket(&sock);
	for (;;)
		send_message(&sock, receive_message(&sock, echo->size), echo->size);
}

/* Returns how long they took. */
static u64 make_round_trips(struct socket *sock, u32 size, int count)
{
	u64 begun_at = sim_now;

	while (count--) {
		send_message(sock, 0, size);
		receive_message(sock, size);
	}
	return sim_now - begun_at;
}

static void ask_for_echoes(void *arg)
{
	struct echo *echo = arg;
	struct socket sock;

	open_socket(&sock);
	make_round_trips(&sock, echo->size, WARM_TRIPS);
	echo->total_ns = make_round_trips(&sock, echo->size, TIMED_TRIPS);
	node_close(&sock);
}

double model_sockets_round_trip(u32 size)
{
	struct echo echo = { size };

	model_world_begin(2);
	sim_spawn(&sim_hosts[0], serve_echoes, &echo);
	sim_spawn(&sim_hosts[1], ask_for_echoes, &echo);
	while (!echo.total_ns)
		sim_require(sim_step(TIME_LIMIT_NS), "the round trips never end");
	return (double)echo.total_ns / TIMED_TRIPS;
}
