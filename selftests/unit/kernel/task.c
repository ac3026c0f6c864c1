// SPDX-License-Identifier: GPL-2.0
/*
 * A stack is made with makecontext() and then reused. Switches take the compiler's own
 * setjmp and longjmp, which make no system call.
 */

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "kernel/kernel.h"

#define STACK_SIZE	(256 * SZ_1K)
#define SLEEP_BITS	6

#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#define announce_switch(bottom, size)	__sanitizer_start_switch_fiber(NULL, bottom, size)
#define confirm_switch(bottom, size)	__sanitizer_finish_switch_fiber(NULL, bottom, size)
#else
#define announce_switch(bottom, size)	((void)(bottom), (void)(size))
#define confirm_switch(bottom, size)	((void)(bottom), (void)(size))
#endif
#define SWITCHES	__attribute__((noinline, no_sanitize("address", "undefined")))

struct sim_stack {
	void *context[5];
	void *memory;
	bool started;
	struct sim_stack *next_free;
};

struct task_struct sim_softirq = { .softirqs_off = 1 };
struct task_struct *sim_current = &sim_softirq;
struct sim_scheduling sim_scheduling;
struct user_namespace init_user_ns;

static LIST_HEAD(hostless_tasks);
static LIST_HEAD(free_tasks);
static struct sim_stack *free_stacks;
static struct list_head sleepers[1 << SLEEP_BITS];
static void *scheduler_context[5];
static const void *scheduler_bottom;
static size_t scheduler_size;

static SWITCHES void jump_to(void **context)
{
	__builtin_longjmp(context, 1);
}

static SWITCHES void switch_to_scheduler(struct sim_stack *stack)
{
	announce_switch(scheduler_bottom, scheduler_size);
	if (!__builtin_setjmp(stack->context))
		jump_to(scheduler_context);
	confirm_switch(&scheduler_bottom, &scheduler_size);
}

static void retire_task(struct task_struct *task)
{
	if (task->stack) {
		task->stack->next_free = free_stacks;
		free_stacks = task->stack;
	}
	list_move(&task->node, &free_tasks);
}

static void run_tasks_on_stack(void)
{
	confirm_switch(&scheduler_bottom, &scheduler_size);
	for (;;) {
		current->run(current->arg);
		sim_require(!current->spinlocks && !current->softirqs_off && !current->rcu_depth &&
			    !current->mutexes, "a task ends with a lock held");
		retire_task(current);
		switch_to_scheduler(current->stack);
	}
}

static SWITCHES void start_stack(struct sim_stack *stack)
{
	static ucontext_t context;

	// cppcheck-suppress getcontextCalled ; threads would run in no fixed order
	getcontext(&context);
	context.uc_stack = (stack_t) { .ss_sp = stack->memory, .ss_size = STACK_SIZE };
	// cppcheck-suppress makecontextCalled
	makecontext(&context, run_tasks_on_stack, 0);
	stack->started = true;
	setcontext(&context);
}

static SWITCHES void switch_to_stack(struct sim_stack *stack)
{
	announce_switch(stack->memory, STACK_SIZE);
	if (!__builtin_setjmp(scheduler_context)) {
		if (!stack->started)
			start_stack(stack);
		jump_to(stack->context);
	}
	confirm_switch(NULL, NULL);
}

static struct sim_stack *take_stack(void)
{
	struct sim_stack *stack = free_stacks;

	if (stack) {
		free_stacks = stack->next_free;
		return stack;
	}
	stack = sim_realloc(NULL, sizeof(*stack));
	*stack = (struct sim_stack) {
		.memory = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
			       // cppcheck-suppress invalidFunctionArg ; it has no file
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	};
	sim_require(stack->memory != MAP_FAILED && !mprotect(stack->memory, 1, PROT_NONE),
		    "there is no memory for a stack");
	return stack;
}

static void stop_sleeping(struct task_struct *task)
{
	if (task->sleep_key)
		list_del(&task->sleep_node);
	task->sleep_key = NULL;
}

static void resume_task(void *arg)
{
	struct task_struct *task = arg;

	task->resumption = NULL;
	stop_sleeping(task);
	if (!task->stack)
		task->stack = take_stack();
	current = task;
	switch_to_stack(task->stack);
	current = &sim_softirq;
}

static void resume_at(struct task_struct *task, u64 at)
{
	sim_event_cancel(&task->resumption);
	if (at != SIM_NEVER)
		task->resumption = sim_event_at(at, task->host, resume_task, task);
}

struct task_struct *sim_spawn(struct sim_host *host, void (*run)(void *), void *arg)
{
	struct task_struct *task = list_first_entry_or_null(&free_tasks, struct task_struct, node);

	if (task)
		list_del(&task->node);
	else
		task = sim_realloc(NULL, sizeof(*task));
	*task = (struct task_struct) { .run = run, .arg = arg, .host = host };
	if (host) {
		task->mm = &host->mm;
		task->user = &host->users[0];
	}
	list_add(&task->node, host ? &host->tasks : &hostless_tasks);
	resume_at(task, sim_now + sim_scheduling.delay());
	return task;
}

static void suspend_until(u64 at)
{
	sim_require(!current->spinlocks && !current->softirqs_off, "a sleep in atomic context");
	resume_at(current, at);
	switch_to_scheduler(current->stack);
}

/* No signal ends this sleep. */
void sim_sleep(u64 ns)
{
	suspend_until(sim_now + ns);
}

void sim_yield(void)
{
	sim_sleep(sim_scheduling.delay());
}

/* Sleep until sim_wake() of @key, a signal or @deadline. Returns false at the deadline. */
bool sim_wait(const void *key, u64 deadline)
{
	current->sleep_key = key;
	list_add_tail(&current->sleep_node, &sleepers[hash_ptr(key, SLEEP_BITS)]);
	suspend_until(deadline);
	return sim_now < deadline;
}

static void wake_task(struct task_struct *task)
{
	stop_sleeping(task);
	resume_at(task, sim_now + sim_scheduling.delay());
}

void sim_wake(const void *key)
{
	struct task_struct *task, *next;

	list_for_each_entry_safe(task, next, &sleepers[hash_ptr(key, SLEEP_BITS)], sleep_node)
		if (task->sleep_key == key)
			wake_task(task);
}

void sim_signal(struct task_struct *task)
{
	task->signalled = true;
	if (task->sleep_key)
		wake_task(task);
}

long wait_woken(struct wait_queue_entry *entry, int mode, long timeout)
{
	bool endless = timeout == MAX_SCHEDULE_TIMEOUT;
	unsigned long expires = jiffies + timeout;

	sim_wait_until(entry, entry->woken || signal_pending(current),
		       endless ? SIM_NEVER : sim_time_of_jiffy(expires));
	entry->woken = false;
	return endless ? timeout : max((long)(expires - jiffies), 0L);
}

void wake_up_all(wait_queue_head_t *queue)
{
	struct wait_queue_entry *entry;

	list_for_each_entry(entry, &queue->entries, node) {
		entry->woken = true;
		sim_wake(entry);
	}
}

/* The tasks of @host, or with NULL those of none, stop wherever they are. */
void sim_tasks_kill(struct sim_host *host)
{
	struct list_head *tasks = host ? &host->tasks : &hostless_tasks;
	struct task_struct *task, *next;

	list_for_each_entry_safe(task, next, tasks, node) {
		sim_require(task != current, "a task crashes its own host");
		sim_event_cancel(&task->resumption);
		stop_sleeping(task);
		if (task->stack) {
			task->stack->started = false;
			ASAN_UNPOISON_MEMORY_REGION(task->stack->memory, STACK_SIZE);
		}
		retire_task(task);
	}
}

void sim_tasks_reset(void)
{
	sim_tasks_kill(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++)
		INIT_LIST_HEAD(&sleepers[i]);
}
