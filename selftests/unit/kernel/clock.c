// SPDX-License-Identifier: GPL-2.0
/* The events that are yet to happen, in a binary heap. */

#include <stdlib.h>

#include "kernel/kernel.h"

struct sim_event {
	void (*run)(void *arg);		/* NULL once it is cancelled */
	void *arg;			/* or the next free event */
	struct sim_host *host;
};

struct heap_entry {
	u64 at;
	u64 serial;			/* keeps events of the same moment in order */
	struct sim_event *event;
};

u64 sim_now, sim_events_run;

static struct heap_entry *heap;
static size_t heap_count, heap_room;
static struct sim_event *free_events;
static u64 last_serial;

static bool entry_before(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->at < b->at || (a->at == b->at && a->serial < b->serial);
}

static void heap_push(struct heap_entry entry)
{
	size_t i;

	if (heap_count == heap_room) {
		heap_room = 2 * heap_room + 64;
		heap = sim_realloc(heap, heap_room * sizeof(*heap));
	}
	for (i = heap_count++; i && entry_before(&entry, &heap[(i - 1) / 2]); i = (i - 1) / 2)
		heap[i] = heap[(i - 1) / 2];
	heap[i] = entry;
}

static void heap_pop(void)
{
	struct heap_entry last = heap[--heap_count];
	size_t i, child;

	heap[0].event->arg = free_events;
	free_events = heap[0].event;
	for (i = 0; (child = 2 * i + 1) < heap_count; i = child) {
		child += child + 1 < heap_count && entry_before(&heap[child + 1], &heap[child]);
		if (!entry_before(&heap[child], &last))
			break;
		heap[i] = heap[child];
	}
	heap[i] = last;
}

struct sim_event *sim_event_at(u64 at, struct sim_host *host, void (*run)(void *), void *arg)
{
	struct sim_event *event = free_events;

	if (event)
		free_events = event->arg;
	else
		event = sim_realloc(NULL, sizeof(*event));
	*event = (struct sim_event) { run, arg, host };
	heap_push((struct heap_entry) { max(at, sim_now), ++last_serial, event });
	return event;
}

/* An event's function clears the pointer to it, so *@event is pending or NULL. */
void sim_event_cancel(struct sim_event **event)
{
	if (*event)
		(*event)->run = NULL;
	*event = NULL;
}

void sim_events_drop(const struct sim_host *host)
{
	for (size_t i = 0; i < heap_count; i++)
		if (heap[i].event->host == host)
			heap[i].event->run = NULL;
}

bool sim_step(u64 limit)
{
	struct sim_event event;

	while (heap_count && !heap[0].event->run)
		heap_pop();
	if (!heap_count || heap[0].at > limit)
		return false;
	sim_now = heap[0].at;
	event = *heap[0].event;
	heap_pop();
	sim_events_run++;
	sim_host_enter(event.host);
	event.run(event.arg);
	sim_require(!current->spinlocks && !current->rcu_depth && current->softirqs_off == 1,
		    "a softirq returns with a lock held");
	return true;
}

void sim_run_for(u64 ns)
{
	u64 limit = sim_now + ns;

	while (sim_step(limit))
		;
	sim_now = limit;
}

void sim_clock_reset(void)
{
	while (heap_count)
		heap_pop();
	sim_now = 0;
	sim_events_run = 0;
}
