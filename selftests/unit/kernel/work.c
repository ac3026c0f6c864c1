// SPDX-License-Identifier: GPL-2.0
#include "kernel/kernel.h"

static void fire_timer(void *arg)
{
	struct timer_list *timer = arg;

	timer->event = NULL;
	sim_host->timers--;
	timer->function(timer);
}

/* A timer's function is never preempted, so there is none to wait for. */
void timer_delete_sync(struct timer_list *timer)
{
	sim_host->timers -= !!timer->event;
	sim_event_cancel(&timer->event);
}

void mod_timer(struct timer_list *timer, unsigned long expires)
{
	timer_delete_sync(timer);
	sim_host->timers++;
	timer->event = sim_event_at(sim_time_of_jiffy(expires) + sim_scheduling.delay(), sim_host,
				    fire_timer, timer);
}

/* Sleep until @work has run once, if it is running. Returns whether it was. */
static bool await_running_work(const struct work_struct *work)
{
	struct task_struct *task;

	if (!work->id)
		return false;
	list_for_each_entry(task, &sim_host->tasks, node) {
		if (task->work_id != work->id)
			continue;
		sim_require(task != current, "a work item waits for itself");
		task->work_awaited = true;
		sim_wait(task, SIM_NEVER);
		return true;
	}
	return false;
}

static void leave_queue(struct workqueue_struct *queue)
{
	if (!--queue->busy)
		sim_wake(queue);
}

/* A cancel clears the task's argument. An item never runs beside itself. */
static void run_work(void *arg)
{
	struct work_struct *work = arg;
	struct workqueue_struct *queue;

	while (current->arg && await_running_work(work))
		;
	if (!current->arg)
		return;
	queue = work->queue;
	work->pending = NULL;
	work->id = ++sim_host->last_work_id;
	current->work_id = work->id;
	work->func(work);
	if (current->work_awaited)
		sim_wake(current);
	leave_queue(queue);
}

bool queue_work(struct workqueue_struct *queue, struct work_struct *work)
{
	if (work->pending)
		return false;
	queue->busy++;
	work->queue = queue;
	work->pending = sim_spawn(sim_host, run_work, work);
	return true;
}

static void unqueue_work(struct work_struct *work)
{
	if (!work->pending)
		return;
	work->pending->arg = NULL;
	work->pending = NULL;
	leave_queue(work->queue);
}

void flush_work(struct work_struct *work)
{
	might_sleep();
	while (work->pending)
		sim_yield();
	while (await_running_work(work))
		;
}

void cancel_work_sync(struct work_struct *work)
{
	might_sleep();
	do
		unqueue_work(work);
	while (await_running_work(work));
}

void destroy_workqueue(struct workqueue_struct *queue)
{
	wait_var_event(queue, !queue->busy);
	kfree(queue);
}

static void end_delay(struct timer_list *timer)
{
	struct delayed_work *delayed = container_of(timer, struct delayed_work, timer);

	queue_work(delayed->work.queue, &delayed->work);
}

void queue_delayed_work(struct workqueue_struct *queue, struct delayed_work *work,
			unsigned long delay)
{
	if (work->timer.event || work->work.pending)
		return;
	work->work.queue = queue;
	work->timer.function = end_delay;
	if (delay)
		mod_timer(&work->timer, jiffies + delay);
	else
		end_delay(&work->timer);
}

static void unqueue_delayed_work(struct delayed_work *work)
{
	timer_delete_sync(&work->timer);
	unqueue_work(&work->work);
}

void mod_delayed_work(struct workqueue_struct *queue, struct delayed_work *work,
		      unsigned long delay)
{
	unqueue_delayed_work(work);
	queue_delayed_work(queue, work, delay);
}

void cancel_delayed_work_sync(struct delayed_work *work)
{
	might_sleep();
	do
		unqueue_delayed_work(work);
	while (await_running_work(&work->work));
}
