// SPDX-License-Identifier: GPL-2.0
#include "kernel/kernel.h"

void mutex_lock(struct mutex *lock)
{
	might_sleep();
	sim_require(lock->owner != current, "a mutex is taken twice");
	while (lock->owner) {
		lock->contended = true;
		sim_wait(lock, SIM_NEVER);
	}
	lock->owner = current;
	current->mutexes++;
}

void mutex_unlock(struct mutex *lock)
{
	lockdep_assert_held(lock);
	lock->owner = NULL;
	current->mutexes--;
	if (xchg(&lock->contended, false))
		sim_wake(lock);
	sim_preemption_point();
}

/* A reader can be preempted, so that objects do die under it. */
void rcu_read_lock(void)
{
	sim_preemption_point();
	current->rcu_depth++;
	sim_host->rcu_readers++;
}

void rcu_read_unlock(void)
{
	sim_require(current->rcu_depth-- > 0, "rcu_read_unlock() has no lock");
	sim_host->rcu_readers--;
	sim_preemption_point();
}

/* A grace period ends at the first look that finds no reader, so most are very short. */
static void end_grace_period(void *arg)
{
	struct rcu_head *head = arg;

	if (sim_host->rcu_readers) {
		sim_event_at(sim_now + 100 * NSEC_PER_USEC, sim_host, end_grace_period, head);
		return;
	}
	head->run(head->object);
	if (!--sim_host->rcu_callbacks)
		sim_wake(&sim_host->rcu_callbacks);
}

void sim_call_rcu(struct rcu_head *head, void (*run)(void *), void *object)
{
	*head = (struct rcu_head) { run, object };
	sim_host->rcu_callbacks++;
	sim_event_at(sim_now + sim_scheduling.delay(), sim_host, end_grace_period, head);
}

void rcu_barrier(void)
{
	wait_var_event(&sim_host->rcu_callbacks, !sim_host->rcu_callbacks);
}
