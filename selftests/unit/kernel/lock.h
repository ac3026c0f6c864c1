/* SPDX-License-Identifier: GPL-2.0 */
/* Locks and RCU. Nothing preempts the holder of a spinlock, so finding one held is a deadlock. */
#ifndef _SIM_KERNEL_LOCK_H
#define _SIM_KERNEL_LOCK_H

#include "kernel/task.h"

typedef struct {
	struct task_struct *owner;
	bool in_softirq, with_softirqs_on;	/* how it has been taken so far */
} spinlock_t;

struct mutex {
	struct task_struct *owner;
	bool contended;
};

#define lockdep_is_held(lock)		((lock)->owner == current)
#define lockdep_assert(true_)		sim_require(true_, "lockdep: %s is false", #true_)
#define lockdep_assert_held(lock)	sim_require(lockdep_is_held(lock), "%s is not held", #lock)
#define lockdep_assert_not_held(lock)	sim_require(!lockdep_is_held(lock), "%s is held", #lock)
#define lockdep_assert_in_softirq()	lockdep_assert(current->softirqs_off)
#define RCU_LOCKDEP_WARN(wrong, text)	sim_require(!(wrong), text)

#define DEFINE_SPINLOCK(name)		spinlock_t name
#define spin_lock_init(lock)		((void)(*(lock) = (spinlock_t) {}))
#define mutex_init(lock)		((void)(*(lock) = (struct mutex) {}))

static inline void local_bh_disable(void)
{
	sim_preemption_point();
	current->softirqs_off++;
}

static inline void local_bh_enable(void)
{
	sim_require(current->softirqs_off-- > 0, "softirqs are enabled twice");
	sim_preemption_point();
}

static inline void spin_lock(spinlock_t *lock)
{
	sim_preemption_point();
	lock->in_softirq |= current == &sim_softirq;
	lock->with_softirqs_on |= !current->softirqs_off;
	sim_require(!lock->owner, "a spinlock is taken twice");
	sim_require(!lock->in_softirq || !lock->with_softirqs_on,
		    "a softirq's spinlock is taken with softirqs on");
	lock->owner = current;
	current->spinlocks++;
}

static inline void spin_unlock(spinlock_t *lock)
{
	lockdep_assert_held(lock);
	lock->owner = NULL;
	current->spinlocks--;
	sim_preemption_point();
}

static inline void spin_lock_bh(spinlock_t *lock)
{
	local_bh_disable();
	spin_lock(lock);
}

static inline void spin_unlock_bh(spinlock_t *lock)
{
	spin_unlock(lock);
	local_bh_enable();
}

void mutex_lock(struct mutex *lock);
void mutex_unlock(struct mutex *lock);

/* A writer is never preempted, so a reader never has to try again. */
typedef spinlock_t seqlock_t;
#define seqlock_init			spin_lock_init
#define write_seqlock			spin_lock
#define write_sequnlock			spin_unlock
#define read_seqbegin(lock)		0
#define read_seqretry(lock, sequence)	((void)(sequence), false)

struct rcu_head {
	void (*run)(void *object);
	void *object;
};

void rcu_read_lock(void);
void rcu_read_unlock(void);
void rcu_barrier(void);
void sim_call_rcu(struct rcu_head *head, void (*run)(void *), void *object);

#define rcu_read_lock_held()		(current->rcu_depth > 0)
#define rcu_dereference(p)		(lockdep_assert(rcu_read_lock_held()), READ_ONCE(p))
#define rcu_dereference_protected(p, safe) (lockdep_assert(safe), (p))
#define rcu_access_pointer		READ_ONCE
#define rcu_assign_pointer		WRITE_ONCE
#define RCU_INIT_POINTER		WRITE_ONCE
#define rcu_replace_pointer(p, new, safe) (lockdep_assert(safe), xchg(&(p), new))
#define kfree_rcu(p, head)		((p) ? sim_call_rcu(&(p)->head, sim_free, p) : (void)0)
#define kvfree_rcu			kfree_rcu

#endif
