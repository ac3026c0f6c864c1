// SPDX-License-Identifier: GPL-2.0
/* One task of a program watches, joins and leaves, and reads all of the socket's events. */

#include "sim/presence.h"

static u64 last_event_at;

void presence_begin(void)
{
	last_event_at = 0;
	watches_begin();
}

u64 presence_quiet_for(void)
{
	return sim_now - last_event_at;
}

int presence_set(struct program *program, int option, const struct rdsib_endpoint *name)
{
	int err = node_set_name_option(&program->sock, option, name);

	sim_trace("port %u sets option %#x to %s:%u: %d", program->endpoint->name.port, option,
		  sim_address_text(&name->addr), name->port, err);
	sim_require(!err || (err == -ENOMEM && sim_host->failed_allocations) ||
		    (err == -ENOSPC && (planned(FAULT(LIMITS)) || world.plan.crowd)),
		    "option %#x gives %d", option, err);
	return err;
}

void presence_binding(struct program *program)
{
	program->position = ++program->endpoint->position;
}

void presence_bound(struct program *program, bool bound)
{
	if (bound) {
		program->endpoint->settled++;
		return;
	}
	program->endpoint->position--;
	program->position = 0;
}

/* More can arrive until the port has closed, so how many is known only after that. */
void presence_closing(struct program *program)
{
	program->endpoint->position++;
	program->close_reason = current->flags & PF_EXITING ? RDSIB_DOWN_EXITED : RDSIB_DOWN_CLOSED;
	program->late_unread = U32_MAX;
	for (int address = 0; world.plan.presence && address < ADDRESSES; address++) {
		struct in6_addr addr = address_of(address);

		program->unread[address] = node_unread_from(&program->sock, &addr);
	}
	group_end_tenure(program, false);
}

/* The socket has closed with at most so many messages @unread, or its node has crashed. */
void presence_closed(struct program *program, u32 unread)
{
	struct endpoint *endpoint = program->endpoint;

	if (program->position)
		endpoint->position += endpoint->position & 1;
	endpoint->settled = endpoint->position;
	for (int address = 0; address < ADDRESSES; address++)
		unread -= program->unread[address];
	program->late_unread = unread;
	group_end_tenure(program, true);
}

/* Returns whether the event that @told has read can be about the close of @closed. */
bool presence_close_matches(const struct program *closed, const struct program *told,
			    const struct rdsib_event *event)
{
	u32 least = closed->unread[told->endpoint->address];

	return event->reason == closed->close_reason && event->count >= least &&
	       event->count - least <= closed->late_unread;
}

static bool is_released(const struct node *node)
{
	return fabric_adapter_of(node->host)->released;
}

/* Returns whether the session with @address has neither notes nor receipts. */
bool presence_is_unsupported(const struct program *program, int address)
{
	const struct node *other = node_at(address);

	return other && other != program->home &&
	       (is_released(other) || is_released(program->home));
}

/* Returns whether the faults so far explain a PORT_DOWN with @reason between these addresses. */
bool presence_may_be_cut_off(int a, int b, u8 reason)
{
	if (a == FLOATING || b == FLOATING)
		return true;
	if (reason == RDSIB_DOWN_UNREACHABLE)
		return ledger_may_be_down(a, b);
	return ledger_may_be_forgotten(a, b) || planned(FAULT(CLOSE) | FAULT(IDLE)) ||
	       !has_listener_always(node_at(a)) || !has_listener_always(node_at(b));
}

static void take_port_event(struct program *program, const struct rdsib_event *event)
{
	struct rdsib_endpoint about = { .port = ntohs(event->port) };
	u8 reason = event->reason;

	memcpy(&about.addr, event->addr, sizeof(about.addr));
	sim_trace("port %u hears that %s %s:%u is %s, reason %u, count %d",
		  program->endpoint->name.port, event->flags ? "member" : "port",
		  sim_address_text(&about.addr), about.port, reason ? "down" : "up", reason,
		  event->count);
	sim_require(!reason == (event->type == RDSIB_EVENT_PORT_UP), "an event has a wrong reason");
	if (reason == RDSIB_DOWN_UNREACHABLE || reason == RDSIB_DOWN_RESTARTED)
		sim_require(presence_may_be_cut_off(program->endpoint->address,
						    address_number(&about.addr), reason),
			    "no fault explains a PORT_DOWN with reason %u", reason);
	last_event_at = sim_now;
	totals->port_events++;
	if (event->flags & RDSIB_EVENT_F_MEMBER)
		group_event(program, &about, event);
	else
		watch_event(program, &about, event);
}

static void set_events(struct program *program, int on)
{
	sim_require(!node_set_option(&program->sock, RDSIB_EVENTS, &on, sizeof(on)),
		    "events cannot be turned on or off");
}

/* With more room, the program skips what is queued and has the present state told again. */
static void catch_up(struct program *program)
{
	struct rdsib_event event;

	sim_trace("port %u catches up", program->endpoint->name.port);
	program->blind_until = SIM_NEVER;
	set_events(program, false);
	while (read_event(program, &event))
		;
	watches_lose_track(program);
	group_lose_track(program);
	program->sock.sk->error_room += 64;
	set_events(program, true);
	program->blind_until = sim_now;
}

void presence_read_events(struct program *program)
{
	struct rdsib_event event;

	while (read_event(program, &event)) {
		if (event.type == RDSIB_EVENT_PORT_UP || event.type == RDSIB_EVENT_PORT_DOWN)
			take_port_event(program, &event);
		else
			ledger_event(program, &event);
		if (event.type == RDSIB_EVENT_OVERFLOW)
			catch_up(program);
	}
}

/* No node has the last address, unless there are as many as can be. */
static void announce_falsely(const struct program *program)
{
	struct rdsib_endpoint group = group_name(program->endpoint->group);
	struct in6_addr addr = address_of((MAX_NODES - 1) * SIM_DEVICES);

	fabric_announce(&sim_host->devices[0], &group, &addr);
}

static void change_something(struct program *program)
{
	if (sim_one_in(12))
		catch_up(program);
	else if (!program->endpoint->group || sim_one_in(3))
		watch_change(program);
	else if (sim_one_in(8))
		announce_falsely(program);
	else if (program->tenure)
		group_leave(program);
	else
		group_join(program);
}

void presence_run(struct program *program, void *unused)
{
	u64 pause = sim_spread(world.plan.duration / 16, 4 * world.plan.duration), change_at;

	if (sim_one_in(8))
		program->sock.sk->error_room = sim_between(1, 4);
	set_events(program, true);
	if (program->endpoint->group && !sim_one_in(8))
		group_join(program);
	for (int watches = sim_below(4); watches; watches--)
		watch_change(program);
	change_at = sim_now + sim_random() % pause;
	while (!signal_pending(current)) {
		long timeout = world.faulty ? 1 + (change_at - min(change_at, sim_now)) / SIM_TICK :
					      MAX_SCHEDULE_TIMEOUT;

		node_poll(&program->sock, EPOLLERR, timeout);
		presence_read_events(program);
		if (world.faulty && sim_now >= change_at) {
			change_something(program);
			change_at = sim_now + (sim_one_in(4) ? 0 : sim_random() % pause);
		}
	}
}
