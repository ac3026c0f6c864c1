// SPDX-License-Identifier: GPL-2.0
#include "netlink.h"

#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define BUFFER_SIZE	(32 * KIB)

/* Gets each attribute of an answer, then NULL at the end of each record. */
typedef void attribute_fn(const struct nlattr *attr, void *data);

struct reader {
	attribute_fn *take;
	void *data;
};

static char buffer[BUFFER_SIZE] __attribute__((aligned(8)));

static int read_record(const struct nlmsghdr *record, void *data)
{
	const struct reader *reader = data;
	const struct nlattr *attr;

	mnl_attr_for_each(attr, record, GENL_HDRLEN)
		reader->take(attr, reader->data);
	reader->take(NULL, reader->data);
	return MNL_CB_OK;
}

/* A socket for each request, since a case may change its namespace. */
static int try_talk(const struct nlmsghdr *request, attribute_fn *take, void *data)
{
	struct mnl_socket *nl = mnl_socket_open(NETLINK_GENERIC);
	struct reader reader = { take, data };
	int status, error;

	CHECK(nl);
	OK(mnl_socket_sendto(nl, request, request->nlmsg_len));
	do {
		long len = OK(mnl_socket_recvfrom(nl, buffer, sizeof(buffer)));

		status = mnl_cb_run(buffer, len, 0, 0, read_record, &reader);
	} while (status == MNL_CB_OK);
	error = errno;
	mnl_socket_close(nl);
	errno = error;
	return status;
}

static void talk(const struct nlmsghdr *request, attribute_fn *take, void *data)
{
	OK(try_talk(request, take, data));
}

static struct nlmsghdr *start_request(int family, int command, int flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	request->nlmsg_type = family;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	header->cmd = command;
	header->version = RDSIB_FAMILY_VERSION;
	return request;
}

static int type_of(const struct nlattr *attr)
{
	return attr ? mnl_attr_get_type(attr) : 0;
}

static void take_family(const struct nlattr *attr, void *family)
{
	if (type_of(attr) == CTRL_ATTR_FAMILY_ID)
		*(int *)family = mnl_attr_get_u16(attr);
}

static struct nlmsghdr *rdsib_request(int command, int flags)
{
	struct nlmsghdr *request = start_request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	int family = 0;

	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, RDSIB_FAMILY_NAME);
	talk(request, take_family, &family);
	return start_request(family, command, flags);
}

/* About the session from @from to @to; with no @to, about the node of @from. */
struct query {
	int command;
	bool force;
	struct end from;
	union address to;
	rds_tos_t tos;
	char counter[48];
	int64_t value;
	struct session found;
};

static void take_value(const struct nlattr *attr, struct query *query)
{
	const struct nlattr *part;
	bool wanted = false;
	int64_t value = -1;

	mnl_attr_for_each_nested(part, attr) {
		if (type_of(part) == RDSIB_A_VALUE_NAME)
			wanted = !strcmp(mnl_attr_get_str(part), query->counter);
		if (type_of(part) == RDSIB_A_VALUE_VALUE)
			value = mnl_attr_get_u64(part);
	}
	if (wanted)
		query->value = value;
}

static void take_node(const struct nlattr *attr, void *query)
{
	if (type_of(attr) == RDSIB_A_NODE_COUNTER || type_of(attr) == RDSIB_A_NODE_GAUGE)
		take_value(attr, query);
}

static void ask_node(void *query)
{
	talk(rdsib_request(RDSIB_CMD_NODE_GET, NLM_F_ACK), take_node, query);
}

static void take_session(const struct nlattr *attr, void *data)
{
	struct query *query = data;
	struct session *session = &query->found;

	switch (type_of(attr)) {
	case RDSIB_A_SESSION_STATE:
		CHECK(!session->exists);
		session->exists = true;
		session->state = mnl_attr_get_u32(attr);
		break;
	case RDSIB_A_SESSION_RECV_BUFFERS:
		session->recv_buffers = mnl_attr_get_u32(attr);
		break;
	case RDSIB_A_SESSION_PACKET_SIZE:
		session->packet_size = mnl_attr_get_u32(attr);
		break;
	case RDSIB_A_SESSION_STALLED_COUNT:
		session->stalled_count = mnl_attr_get_u32(attr);
		break;
	case RDSIB_A_SESSION_STALLED_ALL:
		session->stalled_all = true;
		break;
	case RDSIB_A_SESSION_QUEUED_BYTES:
		session->queued_bytes = mnl_attr_get_u64(attr);
		break;
	case RDSIB_A_SESSION_UNACKED_BYTES:
		session->unacked_bytes = mnl_attr_get_u64(attr);
		break;
	case RDSIB_A_SESSION_RECONNECTS:
		session->reconnects = mnl_attr_get_u64(attr);
		break;
	case RDSIB_A_SESSION_FAILURE:
		snprintf(session->failure, sizeof(session->failure), "%s", mnl_attr_get_str(attr));
		break;
	case RDSIB_A_SESSION_COUNTER:
		take_value(attr, query);
		break;
	}
}

static void put_address(struct nlmsghdr *request, int type, union address addr)
{
	const struct in6_addr host = as_ipv6(addr).in6.sin6_addr;

	mnl_attr_put(request, type, sizeof(host), &host);
}

static void ask_pair(void *arg)
{
	struct query *query = arg;
	bool dump = query->command == RDSIB_CMD_SESSION_GET;
	struct nlmsghdr *request = rdsib_request(query->command, dump ? NLM_F_DUMP : NLM_F_ACK);

	put_address(request, RDSIB_A_SESSION_LOCAL, query->from.addr);
	put_address(request, RDSIB_A_SESSION_PEER, query->to);
	mnl_attr_put_u8(request, RDSIB_A_SESSION_TOS, query->tos);
	if (query->counter[0])
		mnl_attr_put(request, RDSIB_A_SESSION_WITH_COUNTERS, 0, "");
	if (query->force)
		mnl_attr_put(request, RDSIB_A_SESSION_FORCE, 0, "");
	talk(request, take_session, query);
}

static void ask_session(void *arg)
{
	struct query *query = arg;

	OK(ioctl(query->from.fd, SIOCRDSGETTOS, &query->tos));
	ask_pair(query);
}

static int64_t read_watched(struct watch watched)
{
	struct query query = {
		.command = RDSIB_CMD_SESSION_GET,
		.from = watched.from,
		.to = watched.to,
		.value = -1,
	};

	memcpy(query.counter, watched.name, sizeof(query.counter));
	RUN_ON(query.from.node, query.to.sa.sa_family ? ask_session : ask_node, &query);
	if (query.value < 0)
		fail("found no counter %s", watched.name);
	return query.value;
}

struct watch watch_session(struct end from, union address to, const char *name)
{
	struct watch watched = { .from = from, .to = to };

	snprintf(watched.name, sizeof(watched.name), "%s", name);
	watched.start = read_watched(watched);
	return watched;
}

struct watch watch(enum node node, const char *name)
{
	return watch_session((struct end){ .node = node }, (union address){ 0 }, name);
}

int64_t rise(struct watch watched)
{
	return read_watched(watched) - watched.start;
}

int64_t counter(enum node node, const char *name)
{
	return watch(node, name).start;
}

static struct session command_session(int command, bool force, struct end from, union address to)
{
	struct query query = { .command = command, .force = force, .from = from, .to = to };

	RUN_ON(from.node, ask_session, &query);
	return query.found;
}

struct session session_of(struct end from, union address to)
{
	return command_session(RDSIB_CMD_SESSION_GET, false, from, to);
}

void reset_session(struct end from, union address to)
{
	command_session(RDSIB_CMD_SESSION_RESET, false, from, to);
}

void close_session(struct end from, union address to)
{
	command_session(RDSIB_CMD_SESSION_CLOSE, false, from, to);
}

void evict_session(struct end from, union address to)
{
	command_session(RDSIB_CMD_SESSION_CLOSE, true, from, to);
}

void await_no_session(struct pair ends)
{
	WAIT_FOR(!session_of(ends.here, ends.there.addr).exists);
	WAIT_FOR(!session_of(ends.there, ends.here.addr).exists);
}

void close_pair(struct pair ends, enum node node)
{
	if (node == HERE)
		close_session(ends.here, ends.there.addr);
	else
		close_session(ends.there, ends.here.addr);
	await_no_session(ends);
}

static void do_close_all(void *unused __attribute__((unused)))
{
	struct query ignored = { 0 };

	talk(rdsib_request(RDSIB_CMD_SESSION_CLOSE, NLM_F_ACK), take_session, &ignored);
	WAIT_FOR(!counter(HERE, "sessions"));
}

void close_all_sessions(enum node node)
{
	DEFER(node, do_close_all, &node);
	RUN_ON(node, do_close_all, &node);
}

static bool pair_exists(struct query query)
{
	query.command = RDSIB_CMD_SESSION_GET;
	query.force = false;
	ask_pair(&query);
	return query.found.exists;
}

static void forget_pair(void *arg)
{
	struct query *query = arg;

	ask_pair(query);
	WAIT_FOR(!pair_exists(*query));
}

static void defer_forgetting(struct end from, union address to)
{
	struct query query = { RDSIB_CMD_SESSION_CLOSE, true, from, to, .tos = FRESH_TOS };

	DEFER(from.node, forget_pair, &query);
}

struct pair open_fresh_pair(void)
{
	struct pair pair = open_pair(FRESH_TOS);

	defer_forgetting(pair.there, pair.here.addr);
	defer_forgetting(pair.here, pair.there.addr);
	CHECK(!session_of(pair.here, pair.there.addr).exists);
	return pair;
}

struct socket_query {
	int fd;
	uint64_t inode;
	struct socket_state record, found;
};

static void take_socket(const struct nlattr *attr, void *data)
{
	struct socket_query *query = data;

	switch (type_of(attr)) {
	case RDSIB_A_SOCKET_INODE:
		query->record.exists = mnl_attr_get_u64(attr) == query->inode;
		break;
	case RDSIB_A_SOCKET_RECV_BYTES:
		query->record.recv_bytes = mnl_attr_get_u64(attr);
		break;
	case RDSIB_A_SOCKET_RECV_MEMORY:
		query->record.recv_memory = mnl_attr_get_u64(attr);
		break;
	case RDSIB_A_SOCKET_STALLED:
		query->record.stalled = true;
		break;
	case 0:
		if (query->record.exists)
			query->found = query->record;
		query->record = (struct socket_state){ 0 };
		break;
	}
}

static void do_socket(void *arg)
{
	struct socket_query *query = arg;
	struct stat file;

	OK(fstat(query->fd, &file));
	query->inode = file.st_ino;
	talk(rdsib_request(RDSIB_CMD_SOCKET_GET, NLM_F_DUMP), take_socket, query);
}

struct socket_state state_of(struct end end)
{
	struct socket_query query = { .fd = end.fd };

	RUN_ON(end.node, do_socket, &query);
	return query.found;
}

static void count_record(const struct nlattr *attr, void *count)
{
	*(unsigned int *)count += !attr;
}

unsigned int dump_length(int command)
{
	unsigned int count = 0;

	talk(rdsib_request(command, NLM_F_DUMP), count_record, &count);
	return count;
}

int try_session_attribute(int command, int type, size_t len)
{
	bool dump = command == RDSIB_CMD_SESSION_GET;
	struct nlmsghdr *request = rdsib_request(command, dump ? NLM_F_DUMP : NLM_F_ACK);
	static const char zeros[32];
	unsigned int count = 0;

	CHECK_LE(len, sizeof(zeros));
	mnl_attr_put(request, type, len, zeros);
	/* No session has the unspecified address, so the request changes none. */
	mnl_attr_put(request, RDSIB_A_SESSION_PEER, sizeof(in6addr_any), &in6addr_any);
	return try_talk(request, count_record, &count);
}
