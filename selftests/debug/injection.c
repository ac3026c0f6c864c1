// SPDX-License-Identifier: GPL-2.0
/* Allocations and the adapter fail on this node, by the kernel's fault injection. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/system.h"

#define DEBUGFS		"/sys/kernel/debug/"
#define SLAB		DEBUGFS "failslab/"
#define PAGES		DEBUGFS "fail_page_alloc/"
#define ADAPTER		DEBUGFS "rdsib/fail_adapter/"
#define TEXT		"/sys/module/rdsib/sections/.text"
#define MANY		1000000
/* An operation of this length moves by RDMA, and a zero-copy message is not copied. */
#define LONG		(128 * KIB)

/* Each line is the offset of a call that may allocate, and the function called. */
#define LIST_SITES								\
	"readelf -rW /run/modules/lib/modules/*/rdsib.ko | awk '"		\
	"/^Relocation section/ { text = $3 ~ /^..rela.text.$/ } "		\
	"text && $3 ~ /PLT32/ && $4 ~ /^0+$/ && $5 !~ /dealloc|free|perf|is_|size|fs_/ && " \
	"$5 ~ /alloc|create|memdup|^rdma_(resolve|bind|connect|accept)/ { print $1, $5 }'"

/* So many of them are for iWARP alone: three in rdma/request.c, and one in rdma/sink.c. */
#define IWARP_SITES	4
/* And so many are in legacy/, which needs Linux's RDS as the peer. The simulation fails them. */
#define LEGACY_SITES	4

/* A call may say that memory is short, and must then have done nothing. */
#define PERSIST(call)								\
	({									\
		long result;							\
										\
		while ((result = (call)) < 0 && errno == ENOMEM)		\
			;							\
		check_success(result, AT_LINE #call);				\
	})

static void set(const char *injector, const char *name, uint64_t value)
{
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "%s%s", injector, name);
	file = fopen(path, "w");
	if (!file || fprintf(file, "%" PRIu64, value) < 0 || fclose(file))
		fail("cannot write %s", path);
}

static uint64_t get(const char *injector, const char *name)
{
	char path[128], text[32];
	FILE *file;

	snprintf(path, sizeof(path), "%s%s", injector, name);
	file = fopen(path, "r");
	if (!file || !fgets(text, sizeof(text), file) || fclose(file))
		fail("cannot read %s", path);
	return strtoull(text, NULL, 0);
}

static void disarm(void *unused __attribute__((unused)))
{
	set(SLAB, "probability", 0);
	set(PAGES, "probability", 0);
	set(ADAPTER, "probability", 0);
}

static void arm(const char *injector, unsigned int percent, unsigned int times)
{
	set(injector, "verbose", 0);
	set(injector, "times", times);
	set(injector, "probability", percent);
}

/* Only allocations with a return address in that part of the module on their stack fail. */
static void starve(const char *injector, uint64_t from, uint64_t to, int percent, int times)
{
	uint64_t text = get(TEXT, "");

	set(injector, "require-start", text + from);
	set(injector, "require-end", text + to);
	set(injector, "stacktrace-depth", 32);
	set(injector, "ignore-gfp-wait", 0);
	arm(injector, percent, times);
}

static void starve_module(const char *injector, int percent)
{
	FILE *sizes = popen("size -A /run/modules/lib/modules/*/rdsib.ko | grep '^.text '", "r");
	uint64_t size;

	CHECK(sizes && fscanf(sizes, ".text %" SCNu64, &size) == 1 && !pclose(sizes));
	starve(injector, 0, size, percent, MANY);
}

static void prepare(void)
{
	DEFER(HERE, disarm, &(char){ 0 });
	set(PAGES, "min-order", 0);
}

static struct pair open_patiently(rds_tos_t tos)
{
	struct pair ends = { { HERE, -1, ipv4_of(HERE) }, open_on(PEER) };
	socklen_t len = sizeof(ends.here.addr);

	ends.here.fd = PERSIST(socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
	PERSIST(bind_to(ends.here.fd, ends.here.addr));
	OK(getsockname(ends.here.fd, &ends.here.addr.sa, &len));
	set_sndbuf(ends.here, MIB);
	set_sndbuf(ends.there, MIB);
	set_tos(ends.here, tos);
	set_tos(ends.there, tos);
	return ends;
}

static void carry(struct end from, struct end to, size_t len, unsigned int number)
{
	PERSIST(try_send(from, to.addr, len, number, 0));
	expect_one(to, from.addr, len, number);
}

/* Packed, in one buffer, in several, and past the standing grant. */
static void carry_all_sizes(struct pair ends)
{
	static const size_t sizes[] = { 64, 8 * KIB, 40 * KIB, 257 * KIB };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		carry(ends.here, ends.there, sizes[i], i);
		carry(ends.there, ends.here, sizes[i], i);
	}
}

static void connect_to_peer(struct pair ends)
{
	carry(ends.here, ends.there, 64, 0);
}

/* A close that loses its link in the last step has to be asked for again. */
static bool closed(struct end from, struct end to)
{
	close_session(from, to.addr);
	return !session_of(from, to.addr).exists;
}

/* The peer does the asking, since netlink can fail here. */
static void be_connected_to(struct pair ends)
{
	WAIT_FOR(closed(ends.there, ends.here));
	carry(ends.there, ends.here, 64, 0);
}

static void stall_and_drain(struct end from, struct end to)
{
	set_rcvbuf(to, SMALL_BUFFER);
	carry(from, to, 2 * SMALL_BUFFER, 0);
	carry(from, to, 64, 1);
	set_rcvbuf(to, MIB);
}

/* Answers and events may be left out for lack of memory, so nothing waits for them. */
static void use_the_rest(struct pair ends)
{
	struct pair other = open_patiently(FRESH_TOS);

	stall_and_drain(ends.here, ends.there);
	stall_and_drain(ends.there, ends.here);
	stall_and_drain(ends.here, other.here);
	send_one(other.there, ipv4_of(HERE), 0, 0);
	set_option(other.here, SOL_RDS, RDSIB_EVENTS, 1);
	PERSIST(try_send(other.here, with_port(ipv4_of(PEER), 2), 0, 0, 0));
	carry(other.here, ends.there, 64, 0);
	carry(other.there, ends.here, 64, 0);
	close_end(other.here);
	close_end(other.there);
}

static bool site_has_failed(void)
{
	return !get(SLAB, "times") || !get(PAGES, "times");
}

/* An operation may fail for lack of memory. Its message then stays away. */
static void operate(struct end user, struct operation operation)
{
	PERSIST(try_post(user, message_for(operation, 0)));
	if (status_of(user, 0) == RDS_RDMA_SUCCESS) {
		expect_one(operation.owner, user.addr, NOTE_SIZE, 0);
	} else {
		CHECK(site_has_failed());
		CHECK_EQ(perform(user, operation), RDS_RDMA_SUCCESS);
	}
}

static void use_region(struct end user, struct end owner, size_t len)
{
	struct buffer local = new_buffer(user.node, len);
	struct region region = { owner, new_buffer(owner.node, len), 0 };
	struct rds_get_mr_args args = map_args(region.memory, 0);

	PERSIST(try_get(owner, args));
	region.cookie = cookie_of(owner.node, args);
	operate(user, write_to(region, 0, local));
	CHECK_EQ(digest(region.memory), digest(local));
	scribble(local);
	operate(user, read_from(region, 0, local));
	CHECK_EQ(digest(region.memory), digest(local));
}

static void use_framed_operations(struct pair ends)
{
	use_region(ends.here, ends.there, PAGE);
	use_region(ends.there, ends.here, PAGE);
}

static void use_rdma(struct pair ends)
{
	use_region(ends.here, ends.there, LONG);
	use_region(ends.there, ends.here, LONG);
}

/* Whether the pages are pinned or copied after all, the message arrives and completes. */
static void lend_pages(struct pair ends)
{
	struct buffer pages = new_buffer(HERE, LONG);
	struct message message = note_to(ends.there.addr, 0);
	struct iovec data = { (void *)(uintptr_t)pages.vec.addr, LONG };
	struct msghdr msg = {
		.msg_name = &message.to, .msg_namelen = address_length(message.to),
		.msg_iov = &data, .msg_iovlen = 1, .msg_control = message.control,
	};
	struct rds_zcopy_cookies done;
	struct received got;

	fill(pages, 0);
	attach(&message, RDS_CMSG_ZCOPY_COOKIE, &(uint32_t){ 0 }, sizeof(uint32_t));
	msg.msg_controllen = message.control_len;
	set_option(ends.here, SOL_SOCKET, SO_ZEROCOPY, 1);
	PERSIST(sendmsg(ends.here.fd, &msg, MSG_ZEROCOPY));
	expect_one(ends.there, ends.here.addr, LONG, 0);
	WAIT_FOR(!receive(ends.here.fd, &got, MSG_DONTWAIT));
	get_cmsg(&got, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, &done, sizeof(done));
	CHECK_EQ(done.num, 1);
}

static bool know_each_other(struct pair ends)
{
	struct rdsib_member other;
	socklen_t len = sizeof(other);

	PERSIST(getsockopt(ends.here.fd, SOL_RDS, RDSIB_MEMBERS, &other, &len));
	return len && count_members(ends.there);
}

static void name_on_both(struct pair ends, int option, union address here, union address there)
{
	PERSIST(try_name(ends.here, option, here));
	OK(try_name(ends.there, option, there));
}

static void use_presence(struct pair ends)
{
	union address group = group_for(ends.here);

	name_on_both(ends, RDSIB_WATCH, ends.there.addr, ends.here.addr);
	name_on_both(ends, RDSIB_JOIN, group, group);
	WAIT_FOR(know_each_other(ends));
	PERSIST(try_post(ends.here, with_receipt(group, 64, 0, RDSIB_RECEIPT_NOTIFY_ME)));
	expect_one(ends.there, ends.here.addr, 64, 0);
	expect_receipt(ends.here, 0, RDS_RDMA_SUCCESS);
	send_one(ends.there, group, 64, 1);
	expect_one(ends.here, ends.there.addr, 64, 1);
	name_on_both(ends, RDSIB_LEAVE, group, group);
	name_on_both(ends, RDSIB_UNWATCH, ends.there.addr, ends.here.addr);
}

static void administer(struct pair ends)
{
	char records[64 * KIB];

	PERSIST(getsockopt(ends.here.fd, SOL_RDS, RDS_INFO_SOCKETS, records,
			   &(socklen_t){ sizeof(records) }));
	shell(HERE, "exec >/dev/null 2>&1; rdsctl monitor & rdsctl stats; "
		    "unshare -n rdsctl allow add ::1; rdsctl session reset; kill $!; true");
}

static void forget(struct pair ends)
{
	WAIT_FOR(!unacked(ends.here) && !unacked(ends.there));
	WAIT_FOR(closed(ends.here, ends.there));
	WAIT_FOR(closed(ends.there, ends.here));
	close_end(ends.here);
	close_end(ends.there);
}

/* Does more and more until the site has failed once. Returns whether it has. */
static bool fail_site(uint64_t offset)
{
	static void (*const steps[])(struct pair ends) = {
		connect_to_peer, use_framed_operations, use_presence, use_rdma, lend_pages,
		carry_all_sizes, be_connected_to, use_the_rest, administer,
	};
	struct pair ends;

	/* A call's relocation is its last four bytes. */
	starve(SLAB, offset + 4, offset + 5, 100, 1);
	starve(PAGES, offset + 4, offset + 5, 100, 1);
	ends = open_patiently(FRESH_TOS);
	for (size_t i = 0; i < ARRAY_SIZE(steps) && !site_has_failed(); i++)
		steps[i](ends);
	disarm(NULL);
	exchange(ends.here, ends.there);
	forget(ends);
	return site_has_failed();
}

TEST_WITHIN(each_allocation_site_fails, 300)
{
	struct watch short_of_memory = watch(HERE, "fail_no_memory");
	FILE *sites = popen(LIST_SITES, "r");
	unsigned int total = 0, failed = 0;
	char callee[64];
	uint64_t offset;

	prepare();
	forbid_leaks(HERE);
	set_sysctl(HERE, "multipath", 1);
	set_sysctl(PEER, "multipath", 1);
	CHECK(sites);
	for (; fscanf(sites, "%" SCNx64 " %63s", &offset, callee) == 2; total++) {
		bool reached = fail_site(offset);

		note(".text+%#" PRIx64 " %s %s", offset, callee, reached ? "failed" : "unreached");
		failed += reached;
	}
	CHECK_EQ(pclose(sites), 0);
	note("%u of %u sites failed", failed, total);
	/* The rest are reached only when a device arrives, a listener starts or a table grows. */
	CHECK_GE(failed, (total - IWARP_SITES - LEGACY_SITES) * 85 / 100);
	CHECK_GE(rise(short_of_memory), 1);
}

TEST_WITHIN(ring_refills, 30)
{
	struct pair ends = open_fresh_pair();
	struct watch failed = watch(HERE, "ring_refill_failed");

	prepare();
	set_sndbuf(ends.there, 4 * MIB);
	set_rcvbuf(ends.here, 4 * MIB);
	exchange(ends.here, ends.there);
	starve_module(PAGES, 100);
	/* Atomic allocations only, so that the counters can still be read. */
	set(PAGES, "ignore-gfp-wait", 1);
	send_many(ends.there, ends.here.addr, 64 * KIB, 32);
	WAIT_FOR(rise(failed));
	disarm(NULL);
	expect_many(ends.here, ends.there.addr, 64 * KIB, 32);
	exchange(ends.here, ends.there);
}

/* New sessions, begun from either side, until the injector has struck often enough. */
static void carry_until_struck(const char *injector, unsigned int percent, unsigned int strikes)
{
	for (unsigned int round = 0; MANY - get(injector, "times") < strikes; round++) {
		struct pair ends = open_patiently(FRESH_TOS);

		if (round % 2)
			be_connected_to(ends);
		carry_all_sizes(ends);
		lend_pages(ends);
		set(injector, "probability", 0);
		forget(ends);
		set(injector, "probability", percent);
	}
}

TEST_WITHIN(allocations_fail_at_random, 60)
{
	prepare();
	starve_module(SLAB, 2);
	carry_until_struck(SLAB, 2, 20);
}

TEST_WITHIN(adapter_fails_at_random, 60)
{
	struct watch broken = watch(HERE, "fail_transport");
	struct watch short_of_memory = watch(HERE, "fail_no_memory");

	prepare();
	arm(ADAPTER, 2, MANY);
	carry_until_struck(ADAPTER, 2, 20);
	CHECK_GE(rise(broken) + rise(short_of_memory), 1);
}
