/* SPDX-License-Identifier: GPL-2.0 */
/* A host is one kernel, with its own copy of the module's variables. */
#ifndef _SIM_KERNEL_HOST_H
#define _SIM_KERNEL_HOST_H

#include "kernel/memory.h"
#include "kernel/netdev.h"
#include "kernel/work.h"

#define SIM_MAX_HOSTS	80
#define SIM_USERS	4

struct module {
	enum { MODULE_STATE_GOING, MODULE_STATE_COMING, MODULE_STATE_LIVE } state;
};

struct sim_host {
	int index;
	struct net_device devices[SIM_DEVICES];
	struct net initial_net, container;
	struct net *net;		/* whichever has the devices and the programs */
	void *variables;		/* the module's, while another host runs */

	/* One in @failing_odds of the allocations of at least @failing_size fails. */
	u32 failing_odds;
	size_t failing_size;
	u64 failed_allocations;

	/* A crash clears the rest. */
	struct list_head tasks, allocations;
	struct mm_struct mm;
	struct user_struct users[SIM_USERS];
	struct workqueue_struct system_queue;
	u64 last_work_id;
	int timers, rcu_readers, rcu_callbacks, notifying;
	const struct net_proto_family *family;
	struct notifier_block *inet_notifier, *inet6_notifier;
};

extern struct sim_host sim_hosts[SIM_MAX_HOSTS];
extern int sim_host_count;
extern struct sim_host *sim_host;	/* whose code is running, or NULL */

/* If this is set, it is told of each change of sim_host. */
extern void (*sim_host_observer)(void);

/* Forget the last world, and begin one with so many hosts and no addresses. Not for a task. */
void sim_world_begin(u64 seed, int hosts);
void sim_host_enter(struct sim_host *host);
void sim_host_crash(struct sim_host *host);
void sim_host_reset_variables(struct sim_host *host);

#define THIS_MODULE			(&sim_this_module)
#define module_init(function)		int (*const sim_module_init)(void) = function
#define module_exit(function)		void (*const sim_module_exit)(void) = function
#define module_param(name, type, mode)	struct module
#define MODULE_PARM_DESC(name, text)	struct module
#define MODULE_DESCRIPTION(text)	struct module
#define MODULE_LICENSE(text)		struct module
#define MODULE_VERSION(text)		struct module

extern struct module sim_this_module;
extern int (*const sim_module_init)(void);
extern void (*const sim_module_exit)(void);

#endif
