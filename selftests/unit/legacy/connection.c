// SPDX-License-Identifier: GPL-2.0
/* How Linux's RDS connects: it never gives up, and refuses every request unless it is down. */

#include "legacy/linux.h"

#define VERSION_3_1	0x0301
#define VERSION_4_1	0x0401

/* This follows the two addresses. */
struct linux_greeting {
	__be16 version, minors;
	u8 tos, reserved[3];
	__be64 ack;
	__be32 credits;
} __packed;

struct linux_node linux_node;

static struct linux_node *const self = &linux_node;

static size_t address_size(void)
{
	return ipv6_addr_v4mapped(&self->settings.path.local) ? 4 : 16;
}

static const u8 *address_bytes(const struct in6_addr *addr)
{
	return addr->s6_addr + 16 - address_size();
}

static u8 write_greeting(const struct rdsib_link_setup *setup, bool reply, void *data)
{
	bool credits = reply ? setup->credits : self->settings.wants_credits;
	size_t size = address_size();
	struct linux_greeting greeting = {
		htons(setup->version), htons(3), self->settings.tos,
		.credits = htonl(credits && self->settings.wants_credits ? self->settings.ring : 0),
	};

	memcpy(data, address_bytes(&self->settings.path.local), size);
	memcpy((u8 *)data + size, address_bytes(&self->settings.path.peer), size);
	memcpy((u8 *)data + 2 * size, &greeting, sizeof(greeting));
	return 2 * size + sizeof(greeting);
}

static bool read_greeting(struct rdsib_link_setup *setup, bool reply, const void *data, size_t len)
{
	size_t size = address_size();
	const u8 *second = (const u8 *)data + size;
	const struct linux_greeting *greeting = (const void *)(second + size);
	u16 version = ntohs(greeting->version);

	sim_require(!memcmp(data, address_bytes(&self->settings.path.peer), size) &&
		    !memcmp(second, address_bytes(&self->settings.path.local), size) &&
		    (greeting->tos == self->settings.tos || self->settings.mute),
		    "a greeting names another connection");
	sim_require(!greeting->ack, "a greeting acks what may be an earlier module's message");
	sim_require(reply ? version == setup->version :
			    version == VERSION_3_1 ||
			    (version == VERSION_4_1 && ntohs(greeting->minors) & 2),
		    "a greeting has version %x", version);
	setup->version = version;
	setup->credits = be32_to_cpu(greeting->credits);
	return version == VERSION_3_1 || !self->settings.old;
}

static struct rdsib_dialect dialect = { .encode = write_greeting, .decode = read_greeting };

static void set_limits(struct rdsib_link_setup *setup)
{
	setup->timeout_ms = 4000;
	setup->step_timeout_ms = 5000;
	setup->data_ring = self->settings.ring;
	setup->data_window = 256;
	setup->max_half_open = 256;
}

/* The first attempt is made at once, and the others after a random part of a doubling time. */
static void go_down(void)
{
	self->state = LINUX_DOWN;
	self->dial_at = sim_now + (self->backoff ? sim_below(self->backoff) : 0);
	self->backoff = clamp_t(u64, 2 * self->backoff, SIM_TICK, NSEC_PER_SEC);
	sim_wake(self);
}

void linux_want_connection(void)
{
	if (self->dial_at == SIM_NEVER)
		self->dial_at = sim_now;
	sim_wake(self);
}

void linux_drop_connection(void)
{
	fabric_fail_links(&sim_host->devices[0], RDSIB_FAIL_RESET);
}

static enum rdsib_reject admit_request(struct rdsib_net *ns, struct rdsib_link_setup *setup)
{
	if (self->state == LINUX_UP)
		linux_drop_connection();
	if (self->state != LINUX_DOWN)
		return RDSIB_REJECT_CROSSED;
	self->state = LINUX_CONNECTING;
	set_limits(setup);
	return RDSIB_ACCEPT;
}

static void ignore_refusal(struct rdsib_net *ns, const struct in6_addr *from, enum rdsib_reject why)
{
}

static void half_open_ends(struct rdsib_net *ns)
{
	go_down();
}

static void accept_link(struct rdsib_net *ns, struct rdsib_link *link)
{
	rdsib_link_adopt(link, (struct rdsib_peer *)self);
	self->link = link;
	sim_wake(self);
}

static void link_released(struct rdsib_peer *owner)
{
	linux_stream_end();
	go_down();
}

static void link_changed(struct rdsib_peer *owner)
{
	sim_wake(self);
}

static const struct rdsib_upcalls upcalls = {
	.admit = admit_request,
	.refused = ignore_refusal,
	.abandoned = half_open_ends,
	.accepted = accept_link,
	.released = link_released,
	.changed = link_changed,
};

static void dial(void)
{
	bool old = self->settings.old || (self->refused && !self->settings.tos);
	struct rdsib_link_setup setup = {
		self->settings.path, .dialect = &dialect,
		.version = old ? VERSION_3_1 : VERSION_4_1,
	};

	self->state = LINUX_CONNECTING;
	set_limits(&setup);
	self->link = rdsib_link_connect(sim_host->net, &setup, (struct rdsib_peer *)self);
}

/* Returns whether the link has moved on. */
static bool follow_link(void)
{
	enum rdsib_failure failure = self->link ? rdsib_link_failure(self->link) : RDSIB_OK;

	if (failure) {
		self->refused |= failure == RDSIB_FAIL_REJECTED ||
				 failure == RDSIB_FAIL_NO_LISTENER;
		self->state = LINUX_DISCONNECTING;
		rdsib_link_close(xchg(&self->link, NULL));
		return true;
	}
	if (!self->link || self->state == LINUX_UP || !rdsib_link_established(self->link))
		return false;
	self->state = LINUX_UP;
	self->up_since = sim_now;
	self->backoff = 0;
	self->refused = false;
	rdsib_link_start(self->link, &self->lock, &self->tally);
	linux_stream_begin();
	return true;
}

static bool follow_link_locked(void)
{
	bool moved;

	spin_lock_bh(&self->lock);
	moved = follow_link();
	spin_unlock_bh(&self->lock);
	return moved;
}

static void run_connection(void *unused)
{
	for (;;) {
		if (sim_unpreempted(follow_link_locked()))
			continue;
		if (self->state == LINUX_DOWN && sim_now >= self->dial_at)
			dial();
		else
			sim_wait(self, self->state == LINUX_DOWN ? self->dial_at : SIM_NEVER);
	}
}

/* It runs until its host crashes. */
void linux_start(const struct linux_settings *settings)
{
	*self = (struct linux_node) {
		*settings, .dial_at = SIM_NEVER, .next_seq = 1, .tally.node = &self->stats,
		.waiting = LIST_HEAD_INIT(self->waiting), .unacked = LIST_HEAD_INIT(self->unacked),
	};
	dialect.upcalls = linux_stream_upcalls;
	fabric_adapter_of(sim_host)->awaits_solicited = true;
	self->pool = rdsib_pool_create(2 * LINUX_FRAGMENT, GFP_KERNEL);
	rdsib_rdma_init(&upcalls, 0);
	rdsib_listener_start(sim_host->net, NULL, &dialect);
	sim_spawn(sim_host, run_connection, NULL);
}
