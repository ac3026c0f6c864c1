// SPDX-License-Identifier: GPL-2.0
/*
 * Both ends of rdsctl bench block. The client lends a block with each request. The
 * server reads or writes it, and the answer rides on that operation.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "args.h"
#include "bench.h"
#include "rdsctl.h"

#include <linux/rds.h>

/* Linux's RDS registers no more than 256 pages, so a MiB must begin on a page. */
#define BLOCK_ALIGNMENT 4096
#define MAX_BYTES_IN_FLIGHT (64 << 20)
#define DEFAULT_BLOCK_SIZE 8192
#define SERVER_FILL 's'

enum verb { VERB_READ = 1, VERB_WRITE, VERB_DONE, VERB_REFUSED };

/* An answer is its request with another verb. The fields are big-endian. */
struct request {
	uint32_t verb;
	uint32_t size;
	uint32_t offset;	/* keeps the blocks in flight apart, at both ends */
};

static char *alloc_blocks(size_t bytes)
{
	void *memory;

	errno = posix_memalign(&memory, sysconf(_SC_PAGESIZE), bytes);
	if (errno)
		err(EXIT_FAILURE, "cannot allocate memory");
	return memory;
}

static size_t block_offset(const struct client *client, uint64_t number)
{
	return number % client->depth * roundup(client->size, BLOCK_ALIGNMENT);
}

static char *last_byte(const struct client *client, uint64_t number)
{
	return client->blocks + block_offset(client, number) + client->size - 1;
}

static void lend_block(const struct client *client, const struct flow *flow, uint64_t number)
{
	size_t offset = block_offset(client, number);
	struct request request = {
		.verb = htonl(client->writes ? VERB_WRITE : VERB_READ),
		.size = htonl(client->size),
		.offset = htonl(offset),
	};
	const struct rds_get_mr_args region = {
		.vec = { (uintptr_t)client->blocks + offset, client->size },
		.flags = RDS_RDMA_USE_ONCE,
	};
	struct iovec payload = { &request, sizeof(request) };
	union socket_address name;
	struct msghdr header = {
		.msg_name = &name,
		.msg_namelen = client_target(client, flow, SERVICE_REQUEST, &name),
		.msg_iov = &payload,
		.msg_iovlen = 1,
	};
	union control control;

	*last_byte(client, number) = 0;
	bench_attach(&header, &control, RDS_CMSG_RDMA_MAP, &region, sizeof(region));
	if (sendmsg(flow->fd, &header, 0) < 0)
		err(EXIT_FAILURE, "cannot lend a block to %s", address_text(&flow->peer).text);
}

static void await_block(const struct client *client, const struct flow *flow, uint64_t number)
{
	struct request answer = {};

	if (recv(flow->fd, &answer, sizeof(answer), 0) < 0)
		client_fail(flow, "no answer from");
	if (ntohl(answer.verb) == VERB_REFUSED)
		errx(EXIT_FAILURE, "the server could not move a block, and has printed why");
	/* An older server sends the request back as it is. */
	if (ntohl(answer.verb) != VERB_DONE)
		errx(EXIT_FAILURE, "the server's rdsctl is too old to move blocks");
	if (ntohl(answer.offset) != block_offset(client, number))
		errx(EXIT_FAILURE, "an answer is missing or out of order");
	if (client->writes && *last_byte(client, number) != SERVER_FILL)
		errx(EXIT_FAILURE, "an answer came before its block");
}

static size_t bytes_in_flight(const struct client *client)
{
	return MIN((uint64_t)client->depth * roundup(client->size, BLOCK_ALIGNMENT), SIZE_MAX);
}

json_object *run_blocks(struct client *client)
{
	static const struct exchange blocks = { lend_block, await_block };
	size_t bytes = bytes_in_flight(client);
	json_object *result;

	client->blocks = memset(alloc_blocks(bytes), 'x', bytes);
	result = run_exchanges(client, &blocks);
	free(client->blocks);
	return result;
}

int bench_block(int argc, char **argv)
{
	struct client client = client_defaults();
	int option;

	client.size = DEFAULT_BLOCK_SIZE;
	while ((option = next_option(argc, argv, CLIENT_OPTIONS "d:w", NULL)) != -1) {
		if (option == 'd')
			client.depth = parse_number("DEPTH", optarg, 1, BENCH_MAX_DEPTH);
		else if (option == 'w')
			client.writes = true;
		else
			client_option(&client, option);
	}
	client_last_words(&client, argv);
	if (bytes_in_flight(&client) > MAX_BYTES_IN_FLIGHT)
		usage_error("DEPTH blocks must fit in %d MiB", MAX_BYTES_IN_FLIGHT >> 20);

	client_open(&client);
	print_result(run_blocks(&client));
	client_close(&client);
	return EXIT_SUCCESS;
}

/* Untouched memory is one page of zeros, which would flatter every copy. */
static char *store_block(struct store *store, size_t offset, size_t size)
{
	if (!store->memory)
		store->memory = alloc_blocks(MAX_BYTES_IN_FLIGHT);
	if (store->filled < offset + size) {
		memset(store->memory + store->filled, SERVER_FILL, offset + size - store->filled);
		store->filled = offset + size;
	}
	return store->memory + offset;
}

static bool request_is_valid(const struct request *request)
{
	uint32_t verb = ntohl(request->verb), size = ntohl(request->size);

	return (verb == VERB_READ || verb == VERB_WRITE) && size && size <= BENCH_MAX_SIZE &&
	       ntohl(request->offset) <= MAX_BYTES_IN_FLIGHT - size;
}

/* @answer's payload is @request. Without the fence, Linux's RDS lets it overtake a read. */
static bool move_block(struct block_server *server, struct msghdr answer,
		       struct request *request, rds_rdma_cookie_t cookie)
{
	bool writes = ntohl(request->verb) == VERB_WRITE;
	size_t size = ntohl(request->size);
	char *block = store_block(writes ? &server->source : &server->target,
				  ntohl(request->offset), size);
	const struct rds_iovec local = { (uintptr_t)block, size };
	const struct rds_rdma_args operation = {
		.cookie = cookie,
		.remote_vec = { 0, size },
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = RDS_RDMA_NOTIFY_ME | (writes ? RDS_RDMA_READWRITE : RDS_RDMA_FENCE),
	};
	union control control;

	request->verb = htonl(VERB_DONE);
	bench_attach(&answer, &control, RDS_CMSG_RDMA_ARGS, &operation, sizeof(operation));
	return sendmsg(server->fd, &answer, 0) >= 0;
}

static void serve_request(struct block_server *server, const struct mmsghdr *message,
			  rds_rdma_cookie_t cookie)
{
	struct request request = {};
	struct iovec payload = { &request, sizeof(request) };
	const struct msghdr answer = {
		.msg_name = message->msg_hdr.msg_name,
		.msg_namelen = message->msg_hdr.msg_namelen,
		.msg_iov = &payload,
		.msg_iovlen = 1,
	};

	if (message->msg_len == sizeof(request))
		memcpy(&request, message->msg_hdr.msg_iov->iov_base, sizeof(request));
	if (request_is_valid(&request)) {
		if (move_block(server, answer, &request, cookie))
			return;
		warn("cannot move a block of %u bytes", ntohl(request.size));
	} else {
		warnx("a request for a block is malformed");
	}
	request.verb = htonl(VERB_REFUSED);
	if (sendmsg(server->fd, &answer, 0) < 0)
		warn("cannot refuse a request");
}

static void check_status(const struct cmsghdr *cmsg)
{
	struct rds_rdma_notify notice;

	memcpy(&notice, CMSG_DATA(cmsg), sizeof(notice));
	if (notice.status != RDS_RDMA_SUCCESS)
		warnx("a block's operation ended with status %d", notice.status);
}

bool serve_blocks(struct block_server *server, struct mmsghdr *message)
{
	bool served = false;

	for_each_cmsg(cmsg, &message->msg_hdr) {
		if (bench_cmsg_is(cmsg, RDS_CMSG_RDMA_STATUS, sizeof(struct rds_rdma_notify))) {
			check_status(cmsg);
			served = true;
		} else if (bench_cmsg_is(cmsg, RDS_CMSG_RDMA_DEST, sizeof(rds_rdma_cookie_t))) {
			rds_rdma_cookie_t cookie;

			memcpy(&cookie, CMSG_DATA(cmsg), sizeof(cookie));
			serve_request(server, message, cookie);
			served = true;
		}
	}
	return served;
}
