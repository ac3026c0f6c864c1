/* SPDX-License-Identifier: GPL-2.0 */
/* Timers and work items. Each run of a work item is a task of its own. */
#ifndef _SIM_KERNEL_WORK_H
#define _SIM_KERNEL_WORK_H

#include "kernel/task.h"

struct timer_list {
	void (*function)(struct timer_list *timer);
	struct sim_event *event;
};

struct workqueue_struct {
	int busy;			/* items that are queued or running */
};

struct work_struct;
typedef void (*work_func_t)(struct work_struct *work);

struct work_struct {
	work_func_t func;
	struct task_struct *pending;	/* the task that is about to run it */
	struct workqueue_struct *queue;
	u64 id;				/* names it once it is running, when it may free itself */
};

struct delayed_work {
	struct work_struct work;
	struct timer_list timer;
};

#define timer_setup(timer, fn, flags)	((void)(*(timer) = (struct timer_list) { fn }))
#define INIT_WORK(work, fn)		((void)(*(work) = (struct work_struct) { fn }))
#define INIT_DELAYED_WORK(work, fn)	((void)(*(work) = (struct delayed_work) { { fn } }))
#define DECLARE_WORK(name, fn)		struct work_struct name = { fn }
#define DECLARE_DELAYED_WORK(name, fn)	struct delayed_work name = { { fn } }
#define to_delayed_work(item)		container_of(item, struct delayed_work, work)
#define alloc_workqueue(name, flags, most) \
	((struct workqueue_struct *)kzalloc(sizeof(struct workqueue_struct), GFP_KERNEL))
#define system_unbound_wq		(&sim_host->system_queue)

void mod_timer(struct timer_list *timer, unsigned long expires);
void timer_delete_sync(struct timer_list *timer);

bool queue_work(struct workqueue_struct *queue, struct work_struct *work);
void flush_work(struct work_struct *work);
void cancel_work_sync(struct work_struct *work);
void destroy_workqueue(struct workqueue_struct *queue);
void queue_delayed_work(struct workqueue_struct *queue, struct delayed_work *work,
			unsigned long delay);
void mod_delayed_work(struct workqueue_struct *queue, struct delayed_work *work,
		      unsigned long delay);
void cancel_delayed_work_sync(struct delayed_work *work);

#endif
