/* SPDX-License-Identifier: GPL-2.0 */
/* Tasks, each on a stack of its own. One runs until it sleeps or is preempted. */
#ifndef _SIM_KERNEL_TASK_H
#define _SIM_KERNEL_TASK_H

#include "kernel/clock.h"
#include "kernel/list.h"
#include "kernel/random.h"

struct user_struct {
	u32 uid;			/* 0 has every capability */
	atomic_long_t locked_vm;
};

struct task_struct {
	struct mm_struct *mm;
	unsigned int flags;
	struct user_struct *user;
	bool signalled;

	/* The rest is the scheduler's. */
	int spinlocks, softirqs_off, rcu_depth, mutexes;
	u64 work_id;			/* of the work item that it is running, or 0 */
	bool work_awaited;
	void (*run)(void *arg);
	void *arg;
	struct sim_host *host;
	struct list_head node;
	struct list_head sleep_node;
	const void *sleep_key;		/* NULL unless it can be woken */
	struct sim_event *resumption;
	struct sim_stack *stack;
};

/* Chance in the scheduler. Odds are one in so many, and 0 means never. */
struct sim_scheduling {
	u32 preemption_odds;		/* at each lock, unlock and call that may sleep */
	u64 (*delay)(void);		/* until a woken, new or preempted task runs */
};

extern struct sim_scheduling sim_scheduling;
extern struct task_struct *sim_current;
extern struct task_struct sim_softirq;	/* is current outside every task */
#define current		sim_current

/* With a NULL @host, the task may make no call into the module. */
struct task_struct *sim_spawn(struct sim_host *host, void (*run)(void *), void *arg);
void sim_sleep(u64 ns);
bool sim_wait(const void *key, u64 deadline);
void sim_wake(const void *key);
void sim_signal(struct task_struct *task);
void sim_tasks_kill(struct sim_host *host);
void sim_tasks_reset(void);
void sim_yield(void);

/* Others may run here, as they would on another CPU. */
static inline void sim_preemption_point(void)
{
	if (!current->spinlocks && !current->softirqs_off &&
	    unlikely(sim_one_in(sim_scheduling.preemption_odds)))
		sim_yield();
}

#define might_sleep() ({								\
	sim_require(!current->spinlocks && !current->softirqs_off && !current->rcu_depth,	\
		    "a call that may sleep is made in atomic context");			\
	sim_preemption_point(); })
#define cond_resched		might_sleep

#define sim_wait_until(key, true_, deadline) ({		\
	u64 deadline_ = (deadline);			\
	bool done_;					\
							\
	might_sleep();					\
	while (!(done_ = (true_)) && sim_now < deadline_) \
		sim_wait(key, deadline_);		\
	done_; })

/*
 * A condition may take a lock, and so be preempted. The kernel is on the wait queue by
 * then, so here no preemption may come between the condition and the sleep.
 */
#define sim_unpreempted(value) ({			\
	current->softirqs_off++;			\
	bool value_ = (value);				\
							\
	current->softirqs_off--;			\
	value_; })
#define wait_var_event(var, true_)	sim_wait_until(var, sim_unpreempted(true_), SIM_NEVER)
#define wait_var_event_timeout(var, true_, timeout) \
	sim_wait_until(var, sim_unpreempted(true_), sim_time_of_jiffy(jiffies + (timeout)))
#define wake_up_var			sim_wake

struct wait_queue_entry {
	struct list_head node;
	bool woken;
};

typedef struct {
	struct list_head entries;
} wait_queue_head_t;

#define MAX_SCHEDULE_TIMEOUT		LONG_MAX
#define TASK_INTERRUPTIBLE		1
#define PF_EXITING			4
#define signal_pending(task)		((task)->signalled)
#define DEFINE_WAIT_FUNC(name, func)	struct wait_queue_entry name = {}
#define add_wait_queue(queue, entry)	list_add(&(entry)->node, &(queue)->entries)
#define remove_wait_queue(queue, entry)	list_del(&(entry)->node)

long wait_woken(struct wait_queue_entry *entry, int mode, long timeout);
void wake_up_all(wait_queue_head_t *queue);

typedef struct { u32 val; } kuid_t;

struct user_namespace {
	const struct user_namespace *parent;
	kuid_t owner;
};

extern struct user_namespace init_user_ns;

#define GLOBAL_ROOT_UID			((kuid_t) { 0 })
#define __kuid_val(uid)			((uid).val)
#define uid_eq(a, b)			((a).val == (b).val)
#define current_uid()			((kuid_t) { current->user->uid })
#define current_user_ns()		(&init_user_ns)
#define ns_capable_noaudit(ns, cap)	(!current->user->uid)
#define capable(cap)			(!current->user->uid)
#define get_current_user()		(current->user)
#define free_uid(user)			((void)(user))
#define rlimit(resource)		(8UL * SZ_1M)
#define in_compat_syscall()		false
#define compat_ptr(address)		((void *)(address))

#endif
