// SPDX-License-Identifier: GPL-2.0
#include "remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MARKER	9999

struct memory_call {
	struct rds_iovec vec;
	uint64_t value;
};

struct data_call {
	int fd, name;
	size_t len;
	uint64_t result;
	char data[256] __attribute__((aligned(8)));
};

static void *start_of(const struct memory_call *call)
{
	return (void *)(uintptr_t)call->vec.addr;
}

static uint64_t on_memory(struct buffer buffer, call_fn *fn, uint64_t value)
{
	struct memory_call call = { buffer.vec, value };

	RUN_ON(buffer.node, fn, &call);
	return call.value;
}

static uint64_t with_data(struct end end, call_fn *fn, int name, const void *data, size_t len)
{
	struct data_call call = { .fd = end.fd, .name = name, .len = len };

	CHECK_LE(len, sizeof(call.data));
	memcpy(call.data, data, len);
	RUN_ON(end.node, fn, &call);
	return call.result;
}

static uint64_t new_seed(void)
{
	static uint64_t state;

	return random_next(&state);
}

static void do_map(void *arg)
{
	struct memory_call *call = arg;
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	/* cppcheck-suppress invalidFunctionArg */
	void *pages = mmap(NULL, call->vec.bytes, PROT_READ | PROT_WRITE, flags, -1, 0);

	CHECK(pages != MAP_FAILED);
	random_fill(pages, call->vec.bytes, call->value);
	call->value = (uintptr_t)pages;
}

struct buffer new_buffer(enum node node, size_t len)
{
	struct buffer buffer = { node, { .bytes = len } };

	buffer.vec.addr = on_memory(buffer, do_map, new_seed());
	return buffer;
}

struct buffer part(struct buffer whole, size_t offset, size_t len)
{
	CHECK_LE(offset + len, whole.vec.bytes);
	return (struct buffer){ whole.node, { whole.vec.addr + offset, len } };
}

static void do_fill(void *arg)
{
	const struct memory_call *call = arg;

	random_fill(start_of(call), call->vec.bytes, call->value);
}

void fill(struct buffer buffer, uint64_t seed)
{
	on_memory(buffer, do_fill, seed);
}

void scribble(struct buffer buffer)
{
	fill(buffer, new_seed());
}

static void do_digest(void *arg)
{
	struct memory_call *call = arg;

	call->value = checksum(start_of(call), call->vec.bytes, 0);
}

uint32_t digest(struct buffer buffer)
{
	return on_memory(buffer, do_digest, 0);
}

static void do_protect(void *arg)
{
	const struct memory_call *call = arg;

	OK(mprotect(start_of(call), call->vec.bytes, call->value));
}

void protect(struct buffer buffer, int protection)
{
	on_memory(buffer, do_protect, protection);
}

static void do_get_word(void *arg)
{
	struct memory_call *call = arg;

	memcpy(&call->value, start_of(call), sizeof(call->value));
}

uint64_t get_word(struct buffer buffer, size_t index)
{
	return on_memory(part(buffer, index * 8, 8), do_get_word, 0);
}

static void do_set_word(void *arg)
{
	const struct memory_call *call = arg;

	memcpy(start_of(call), &call->value, sizeof(call->value));
}

void set_word(struct buffer buffer, size_t index, uint64_t value)
{
	on_memory(part(buffer, index * 8, 8), do_set_word, value);
}

static void do_copy(void *arg)
{
	struct data_call *call = arg;
	void *copy = malloc(call->len);

	if (!copy)
		fail("out of memory");
	memcpy(copy, call->data, call->len);
	call->result = (uintptr_t)copy;
}

/* Gives the address of a copy that lasts for the case. */
static uint64_t copy_to(enum node node, const void *data, size_t len)
{
	return with_data((struct end){ .node = node }, do_copy, 0, data, len);
}

static int64_t read_vmstat(const char *text, const char *name)
{
	const char *line = strstr(text, name);

	if (!line)
		fail("/proc/vmstat has no %s", name);
	return atoll(line + strlen(name));
}

static void read_file(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");

	if (!file)
		fail("%s: %s", path, strerror(errno));
	text[fread(text, 1, size - 1, file)] = '\0';
	fclose(file);
}

static void do_count_pins(void *count)
{
	char text[4 * KIB];

	/* Reading this folds in what each CPU has counted. */
	if (!access("/proc/sys/vm/stat_refresh", R_OK))
		read_file("/proc/sys/vm/stat_refresh", text, sizeof(text));
	read_file("/proc/vmstat", text, sizeof(text));
	*(int64_t *)count = read_vmstat(text, "nr_foll_pin_acquired") -
			    read_vmstat(text, "nr_foll_pin_released");
}

int64_t pinned_pages(enum node node)
{
	int64_t count = 0;

	RUN_ON(node, do_count_pins, &count);
	return count;
}

static void wait_for_unpinning(void *before)
{
	WAIT_FOR(pinned_pages(HERE) <= *(int64_t *)before);
}

void forbid_leaks(enum node node)
{
	static bool forbidden[PEER + 1];
	int64_t before;

	if (forbidden[node])
		return;
	forbidden[node] = true;
	before = pinned_pages(node);
	DEFER(node, wait_for_unpinning, &before);
}

struct message note_to(union address to, unsigned int number)
{
	return (struct message){ .to = to, .len = NOTE_SIZE, .number = number };
}

void attach(struct message *message, int type, const void *data, size_t len)
{
	const struct cmsghdr head = {
		.cmsg_len = CMSG_LEN(len), .cmsg_level = SOL_RDS, .cmsg_type = type,
	};
	char *next = message->control + message->control_len;

	message->control_len += CMSG_SPACE(len);
	CHECK_LE(message->control_len, sizeof(message->control));
	memcpy(next, &head, sizeof(head));
	memcpy(next + CMSG_LEN(0), data, len);
}

struct post_call {
	int fd;
	long result;
	struct message message;
};

static void do_post(void *arg)
{
	struct post_call *call = arg;
	struct message *message = &call->message;
	struct iovec data = { malloc(message->len + 1), message->len };
	const struct msghdr msg = {
		.msg_name = &message->to,
		.msg_namelen = address_length(message->to),
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = message->control,
		.msg_controllen = message->control_len,
	};

	CHECK(data.iov_base);
	random_fill(data.iov_base, data.iov_len, message->number);
	call->result = sendmsg(call->fd, &msg, message->flags);
	free(data.iov_base);
}

long try_post(struct end from, struct message message)
{
	struct post_call call = { .fd = from.fd, .message = message };

	RUN_ON(from.node, do_post, &call);
	return call.result;
}

void post(struct end from, struct message message)
{
	CHECK_EQ(OK(try_post(from, message)), message.len);
}

static void do_option(void *arg)
{
	struct data_call *call = arg;

	call->result = setsockopt(call->fd, SOL_RDS, call->name, call->data, call->len);
}

int try_option(struct end end, int name, const void *value, size_t len)
{
	return with_data(end, do_option, name, value, len);
}

struct rds_get_mr_args map_args(struct buffer memory, uint64_t flags)
{
	const rds_rdma_cookie_t none = 0;

	return (struct rds_get_mr_args){
		memory.vec, copy_to(memory.node, &none, sizeof(none)), flags,
	};
}

rds_rdma_cookie_t cookie_of(enum node node, struct rds_get_mr_args args)
{
	rds_rdma_cookie_t cookie = get_word((struct buffer){ node, { args.cookie_addr, 8 } }, 0);

	CHECK(cookie);
	return cookie;
}

int try_get(struct end owner, struct rds_get_mr_args args)
{
	return try_option(owner, RDS_GET_MR, &args, sizeof(args));
}

struct region get_region(struct end owner, struct buffer memory, uint64_t flags)
{
	struct rds_get_mr_args args = map_args(memory, flags);

	OK(try_get(owner, args));
	return (struct region){ owner, memory, cookie_of(owner.node, args) };
}

struct region get_region_for(struct end owner, struct buffer memory, union address peer)
{
	struct rds_get_mr_args plain = map_args(memory, 0);
	struct rds_get_mr_for_dest_args args = {
		.vec = plain.vec, .cookie_addr = plain.cookie_addr,
	};

	memcpy(&args.dest_addr, &peer, address_length(peer));
	OK(try_option(owner, RDS_GET_MR_FOR_DEST, &args, sizeof(args)));
	return (struct region){ owner, memory, cookie_of(owner.node, plain) };
}

static void do_peek_cookie(void *arg)
{
	struct data_call *call = arg;
	struct received got;

	OK(receive(call->fd, &got, MSG_PEEK));
	get_cmsg(&got, SOL_RDS, RDS_CMSG_RDMA_DEST, &call->result, sizeof(call->result));
}

static void expect_cookie(struct end user, struct region region)
{
	CHECK_EQ(with_data(user, do_peek_cookie, 0, "", 0), region.cookie);
	expect_one(user, region.owner.addr, NOTE_SIZE, 0);
}

struct region offer_region(struct end owner, struct buffer memory, uint64_t flags,
			   union address to)
{
	struct rds_get_mr_args args = map_args(memory, flags);
	struct message message = note_to(to, 0);

	attach(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	post(owner, message);
	return (struct region){ owner, memory, cookie_of(owner.node, args) };
}

void offer_again(struct region region, union address to)
{
	struct message message = note_to(to, 0);

	attach(&message, RDS_CMSG_RDMA_DEST, &region.cookie, sizeof(region.cookie));
	post(region.owner, message);
}

struct region map_region(struct end owner, struct buffer memory, uint64_t flags, struct end user)
{
	struct region region = offer_region(owner, memory, flags, user.addr);

	expect_cookie(user, region);
	return region;
}

void give_region(struct region region, struct end user)
{
	offer_again(region, user.addr);
	expect_cookie(user, region);
}

int try_free(struct region region, uint64_t flags)
{
	const struct rds_free_mr_args args = { region.cookie, flags };

	return try_option(region.owner, RDS_FREE_MR, &args, sizeof(args));
}

struct scene scene_between(struct end user, struct end owner, size_t len)
{
	forbid_leaks(user.node);
	forbid_leaks(owner.node);
	return (struct scene){
		user, new_buffer(user.node, len), get_region(owner, new_buffer(owner.node, len), 0),
	};
}

struct scene open_scene(enum node node, size_t len)
{
	return scene_between(open_on(HERE), open_on(node), len);
}

struct operation read_from(struct region region, uint64_t offset, struct buffer local)
{
	return (struct operation){
		region.owner, RDS_CMSG_RDMA_ARGS, RDS_RDMA_NOTIFY_ME,
		.transfer = {
			.cookie = region.cookie,
			.remote_vec = { offset, local.vec.bytes },
			.local_vec_addr = copy_to(local.node, &local.vec, sizeof(local.vec)),
			.nr_local = 1,
		},
	};
}

struct operation write_to(struct region region, uint64_t offset, struct buffer local)
{
	struct operation operation = read_from(region, offset, local);

	operation.flags |= RDS_RDMA_READWRITE;
	return operation;
}

struct operation atomic_on(struct region region, uint64_t offset, int type, struct buffer old)
{
	struct operation operation = {
		.owner = region.owner, .type = type, .flags = RDS_RDMA_NOTIFY_ME,
	};

	memset(&operation.atomic, 0, sizeof(operation.atomic));
	operation.atomic.cookie = region.cookie;
	operation.atomic.local_addr = old.vec.addr;
	operation.atomic.remote_addr = offset;
	return operation;
}

struct operation fetch_add(struct region region, uint64_t offset, uint64_t add, struct buffer old)
{
	struct operation operation = atomic_on(region, offset, RDS_CMSG_ATOMIC_FADD, old);

	operation.atomic.fadd.add = add;
	return operation;
}

struct message message_for(struct operation operation, unsigned int number)
{
	struct message message = note_to(operation.owner.addr, number);

	if (operation.type == RDS_CMSG_RDMA_ARGS) {
		operation.transfer.flags = operation.flags;
		operation.transfer.user_token = TOKEN(number);
		attach(&message, operation.type, &operation.transfer, sizeof(operation.transfer));
	} else {
		operation.atomic.flags = operation.flags;
		operation.atomic.user_token = TOKEN(number);
		attach(&message, operation.type, &operation.atomic, sizeof(operation.atomic));
	}
	return message;
}

void start(struct end user, struct operation operation, unsigned int number)
{
	post(user, message_for(operation, number));
}

/* Leaves room for one status, so that the others stay queued. */
static void do_status(void *arg)
{
	struct data_call *call = arg;
	struct rds_rdma_notify status;
	struct received got = {
		.msg = { .msg_control = got.control, .msg_controllen = CMSG_SPACE(sizeof(status)) },
	};

	awaited = "waiting for a status";
	CHECK_EQ(OK(recvmsg(call->fd, &got.msg, MSG_TRUNC)), 0);
	awaited = NULL;
	CHECK_EQ(got.msg.msg_flags & MSG_CTRUNC, 0);
	get_cmsg(&got, SOL_RDS, RDS_CMSG_RDMA_STATUS, &status, sizeof(status));
	CHECK_EQ(status.user_token - TOKEN(0), call->name);
	call->result = status.status;
}

int status_of(struct end user, unsigned int number)
{
	return with_data(user, do_status, number, "", 0);
}

/* Messages keep their order, so any other would come first. */
void expect_no_note(struct end user, struct end owner)
{
	send_one(user, owner.addr, 1, MARKER);
	expect_one(owner, user.addr, 1, MARKER);
}

int perform(struct end user, struct operation operation)
{
	static unsigned int number;
	int status;

	start(user, operation, ++number);
	status = status_of(user, number);
	if (status == RDS_RDMA_SUCCESS)
		expect_one(operation.owner, user.addr, NOTE_SIZE, number);
	else
		expect_no_note(user, operation.owner);
	return status;
}

void check_usable(struct end user, struct region region)
{
	struct buffer local = new_buffer(user.node, region.memory.vec.bytes);
	uint32_t written = digest(local);

	CHECK_EQ(perform(user, write_to(region, 0, local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(region.memory), written);
	scribble(local);
	CHECK_EQ(perform(user, read_from(region, 0, local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(local), written);
}

void check_refused(struct end user, struct region region)
{
	struct buffer local = new_buffer(user.node, region.memory.vec.bytes);
	uint32_t ours = digest(local), theirs = digest(region.memory);

	CHECK_EQ(perform(user, write_to(region, 0, local)), RDS_RDMA_REMOTE_ERROR);
	CHECK_EQ(perform(user, read_from(region, 0, local)), RDS_RDMA_REMOTE_ERROR);
	CHECK_EQ(perform(user, fetch_add(region, 0, 1, local)), RDS_RDMA_REMOTE_ERROR);
	CHECK_EQ(digest(local), ours);
	CHECK_EQ(digest(region.memory), theirs);
}
