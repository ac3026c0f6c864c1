/* SPDX-License-Identifier: GPL-2.0 */
/* Virtual time, in nanoseconds. Code takes no time; the clock jumps from event to event. */
#ifndef _SIM_KERNEL_CLOCK_H
#define _SIM_KERNEL_CLOCK_H

#include "kernel/base.h"

#define NSEC_PER_USEC	1000LL
#define NSEC_PER_MSEC	1000000LL
#define NSEC_PER_SEC	1000000000LL
#define USEC_PER_MSEC	1000L
#define USEC_PER_SEC	1000000L
#define MSEC_PER_SEC	1000L
#define SIM_NEVER	U64_MAX

struct sim_event;
struct sim_host;

extern u64 sim_now;
extern u64 sim_events_run;

/* The event runs like a softirq of @host, or with NULL of none. It ends with a crash of @host. */
struct sim_event *sim_event_at(u64 at, struct sim_host *host, void (*run)(void *), void *arg);
void sim_event_cancel(struct sim_event **event);
void sim_events_drop(const struct sim_host *host);

/* Run the next event, unless there is none up to @limit. Not for a task. */
bool sim_step(u64 limit);
void sim_run_for(u64 ns);
void sim_clock_reset(void);

typedef s64 ktime_t;

struct timespec64 {
	s64 tv_sec;
	long tv_nsec;
};

/* As in the kernel, the low 32 bits of jiffies wrap soon after the boot. */
#define HZ			250
#define SIM_TICK		(NSEC_PER_SEC / HZ)
#define SIM_FIRST_JIFFY		((1ULL << 32) - 2 * HZ)
#define get_jiffies_64()	(SIM_FIRST_JIFFY + sim_now / SIM_TICK)
#define jiffies			((unsigned long)get_jiffies_64())
#define jiffies64_to_msecs(j)	((j) * (MSEC_PER_SEC / HZ))
#define msecs_to_jiffies(ms)	DIV_ROUND_UP((unsigned long)(unsigned int)(ms), MSEC_PER_SEC / HZ)
#define ktime_get()		((ktime_t)sim_now + NSEC_PER_SEC)
#define ktime_get_real()	(ktime_get() + 1700000000 * NSEC_PER_SEC)
#define ktime_after(a, b)	((a) > (b))
#define ktime_before(a, b)	((a) < (b))
#define ktime_to_timespec64(t)	((struct timespec64) { (t) / NSEC_PER_SEC, (t) % NSEC_PER_SEC })

/* When a timer that is set to the jiffy @expires is due. */
static inline u64 sim_time_of_jiffy(unsigned long expires)
{
	return (sim_now / SIM_TICK + max((long)(expires - jiffies), 1L)) * SIM_TICK;
}

#endif
