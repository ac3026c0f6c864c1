// SPDX-License-Identifier: GPL-2.0
/*
 * A port's position counts its binds and closes, so it is odd while the port is bound. A watcher's
 * events must be explained by a walk through those, which skips some only after a fault.
 */

#include "sim/presence.h"

typedef unsigned __int128 positions_t;

#define POSITION(number)	((positions_t)1 << (number))
#define UNBOUND_POSITIONS	(~(positions_t)0 / 3)

struct watch {
	struct list_head node;
	const struct program *watcher;
	const struct endpoint *target;		/* has the address, and perhaps the port */
	struct rdsib_endpoint name;
	u32 earliest;				/* the position that the first event can tell of */
	positions_t positions;			/* that the last event can have told of */
	bool active, known;
	u8 reason;
};

static struct list_head watches;

void watches_begin(void)
{
	INIT_LIST_HEAD(&watches);
}

static struct watch *watch_find(const struct program *program, const struct rdsib_endpoint *name)
{
	struct watch *watch;

	list_for_each_entry(watch, &watches, node)
		if (watch->active && watch->watcher == program &&
		    !memcmp(&watch->name, name, sizeof(*name)))
			return watch;
	return NULL;
}

/* The sockets of one address share what their node was last told. */
static u32 earliest_position(const struct program *program, const struct endpoint *target)
{
	const struct watch *other;

	list_for_each_entry(other, &watches, node)
		if (other->target == target &&
		    other->watcher->endpoint->address == program->endpoint->address)
			return other->earliest;
	return target->settled;
}

static void watch_add(struct program *program, const struct endpoint *target,
		      const struct rdsib_endpoint *name)
{
	struct watch *watch = sim_alloc(NULL, sizeof(*watch), 0);

	*watch = (struct watch) { {}, program, target, *name, earliest_position(program, target) };
	list_add_tail(&watch->node, &watches);
	watch->active = !presence_set(program, RDSIB_WATCH, name);
}

/* Besides the ports of programs there are the ping, and a port that is never bound. */
void watch_change(struct program *program)
{
	const struct endpoint *target = &world.endpoints[sim_below(world.endpoint_count)];
	struct rdsib_endpoint name = target->name;
	struct watch *watch;

	if (sim_one_in(6))
		name.port = sim_one_in(2) ? PING_PORT : EMPTY_PORT;
	watch = watch_find(program, &name);
	if (!watch) {
		watch_add(program, target, &name);
		return;
	}
	sim_require(!presence_set(program, RDSIB_UNWATCH, &name), "a watch cannot be ended");
	presence_read_events(program);
	watch->active = false;
}

static bool is_walked(const struct watch *watch)
{
	return watch->name.port == watch->target->name.port && watch->target->address != FLOATING &&
	       watch->watcher->endpoint->address != FLOATING;
}

/* A port that is down is not told so again when its node is cut off. */
static bool may_skip(const struct watch *watch)
{
	int own = watch->watcher->endpoint->address, other = watch->target->address;

	return watch->reason && (presence_may_be_cut_off(own, other, RDSIB_DOWN_UNREACHABLE) ||
				 presence_may_be_cut_off(own, other, RDSIB_DOWN_RESTARTED));
}

static positions_t from_earliest(positions_t positions)
{
	return positions | -positions;
}

/* Returns those of @positions that follow a close which fits the event. */
static positions_t matching_closes(const struct watch *watch, positions_t positions,
				   const struct rdsib_event *event)
{
	const struct program *program;
	positions_t matching = 0;

	list_for_each_entry(program, &world.programs, node)
		if (program->endpoint == watch->target && program->position &&
		    presence_close_matches(program, watch->watcher, event))
			matching |= POSITION(program->position + 1);
	return positions & matching;
}

static positions_t next_positions(const struct watch *watch, const struct rdsib_event *event)
{
	positions_t next = watch->positions << 1;

	if (!watch->known)
		next = from_earliest(POSITION(watch->earliest));
	else if (may_skip(watch))
		next = from_earliest(watch->positions);
	if (!event->reason)
		return next & ~UNBOUND_POSITIONS;
	if (event->reason > RDSIB_DOWN_LEFT)
		return watch->known ? watch->positions : next;
	if (!watch->known)
		return next & UNBOUND_POSITIONS;
	return matching_closes(watch, next, event);
}

static void check_fixed_port(const struct watch *watch, u8 reason)
{
	if (watch->name.port == EMPTY_PORT)
		sim_require(reason == RDSIB_DOWN_UNBOUND || reason > RDSIB_DOWN_LEFT,
			    "a port that is never bound comes or goes");
	if (watch->name.port == PING_PORT)
		sim_require(!reason || reason > RDSIB_DOWN_LEFT, "the port for pings closes");
}

void watch_event(const struct program *program, const struct rdsib_endpoint *about,
		 const struct rdsib_event *event)
{
	struct watch *watch = watch_find(program, about);
	bool unsupported = event->reason == RDSIB_DOWN_UNSUPPORTED;

	sim_require(watch, "a socket is told of a port that it does not watch");
	sim_require(!watch->known || !watch->reason != !event->reason ||
		    unsupported != (watch->reason == RDSIB_DOWN_UNSUPPORTED),
		    "port %u is told twice of one state", program->endpoint->name.port);
	sim_require(event->reason != RDSIB_DOWN_UNBOUND || event->count == RDSIB_COUNT_UNKNOWN,
		    "unread messages are counted where nobody counted");
	check_fixed_port(watch, event->reason);
	if (is_walked(watch)) {
		sim_require(watch->target->position < 127, "a port has too many sockets");
		sim_require(presence_is_unsupported(program, watch->target->address) ?
			    event->reason > RDSIB_DOWN_LEFT : !unsupported,
			    "a watcher is mistaken about the other node's release");
		watch->positions = next_positions(watch, event) &
				   (POSITION(watch->target->position + 1) - 1);
		sim_require(watch->positions, "nothing on port %u explains an event", about->port);
	}
	watch->known = true;
	watch->reason = event->reason;
}

void watches_lose_track(const struct program *program)
{
	struct watch *watch;

	list_for_each_entry(watch, &watches, node)
		watch->known &= watch->watcher != program;
}

/* Every port has its program by now. */
static bool knows_truth(const struct watch *watch)
{
	if (!watch->known)
		return false;
	if (may_stay_behind(watch->target))
		return true;
	if (presence_is_unsupported(watch->watcher, watch->target->address))
		return watch->reason == RDSIB_DOWN_UNSUPPORTED;
	if (watch->name.port == EMPTY_PORT)
		return watch->reason;
	return !watch->reason &&
	       (!is_walked(watch) || watch->positions & POSITION(watch->target->position));
}

const struct rdsib_endpoint *watch_mistaken(const struct program **watcher)
{
	const struct watch *watch;

	list_for_each_entry(watch, &watches, node) {
		*watcher = watch->watcher;
		if (watch->active && watch->watcher->state == PROGRAM_OPEN && !knows_truth(watch))
			return &watch->name;
	}
	return NULL;
}
