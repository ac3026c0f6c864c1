/* SPDX-License-Identifier: GPL-2.0 */
/* What one seed has chosen, and the nodes, ports and programs that it runs. */
#ifndef _SIM_SIM_WORLD_H
#define _SIM_SIM_WORLD_H

#include "fabric/fabric.h"
#include "node/node.h"

#define US		NSEC_PER_USEC
#define MS		NSEC_PER_MSEC
#define SECOND		NSEC_PER_SEC

#define MAX_NODES	16
#define MAX_ENDPOINTS	400
/* A node has one address on each device, and one more address moves between the nodes. */
#define FLOATING	(MAX_NODES * SIM_DEVICES)
#define ADDRESSES	(FLOATING + 1)

#define FAULTS(X)									\
	X(CANCEL)	/* RDS_CANCEL_SENT_TO */					\
	X(REOPEN)	/* a socket closes, and another takes its port */		\
	X(RESET)	/* of a link, by the administrator or the adapter */		\
	X(CUT)		/* packets vanish, in one direction or both */			\
	X(DELAY)	/* packets are lost or late, and tasks wait long for a CPU */	\
	X(CLOSE)	/* an orderly close by the administrator */			\
	X(IDLE)		/* idle_close_s is a second or two */				\
	X(EVICT)	/* by force */							\
	X(LIMITS)	/* max_sessions, max_user_sessions and max_half_open are low */	\
	X(RESTART)	/* a crash, or an unload in order */				\
	X(MOVE)		/* of the floating address */					\
	X(DENY)		/* an allow list excludes a peer for a while */			\
	X(MEMORY)	/* allocations fail */

enum fault {
#define X(name) FAULT_##name,
	FAULTS(X)
#undef X
	FAULT_KINDS
};

#define FAULT(name)	BIT(FAULT_##name)

struct plan {
	int nodes;
	u32 faults;			/* a mask */
	u64 duration;			/* of the faults, and about that of the sends */
	u32 fault_count;
	u32 lengths;			/* a mask of the classes in plan.c */
	u32 longest;
	s64 bytes_left;			/* after which all messages are short */
	u32 burst;			/* messages in a row, on average */
	u64 task_delay, wire_delay;	/* the longest that are not faults */
	bool storm;			/* links end faster than their handshakes do */
	bool backlog;			/* queues grow longer than one walk's budget */
	u32 ping_odds;
	u32 receipt_odds, group_odds;	/* of a send having one, or going to one */
	s32 legs_left;			/* after which none goes to a group */
	bool presence;			/* programs watch ports and join groups */
	bool zerocopy;			/* most sends are such */
	bool v6, multipath, remote, small_budgets, small_buffers, slow_readers, crowd, heavy;
};

struct node {
	struct sim_host *host;
	bool running;			/* it has the module, and programs may start */
	bool busy;			/* with a restart or a move */
	bool errand_done;		/* a step of that */
	int administrators;		/* tasks that hold off an unload */
	int programs;
	int denied;			/* the node whose addresses it now excludes, or -1 */
	bool denying;
	struct rdsib_node_tunables budgets;
};

/* A port to which one program after another is bound. */
struct endpoint {
	struct rdsib_endpoint name;
	int address;
	u8 tos, uid;
	u32 to_send;
	u64 pause;			/* the longest between two bursts */
	struct endpoint *favourite;
	struct program *program;
	u32 reads, dropped_unread;
	u32 position, settled;		/* binds and closes that have begun, and ended */
	int group;			/* that its programs join, or 0 */
	struct tenure *tenure;		/* the latest there */
};

#define PROGRAM_TASKS	8

struct program {
	struct list_head node;
	struct endpoint *endpoint;
	struct node *home;
	struct socket sock;
	enum { PROGRAM_OPENING, PROGRAM_OPEN, PROGRAM_CLOSING, PROGRAM_CLOSED } state;
	bool told_to_close;
	struct task_struct *main_task;
	struct helper {
		struct program *program;
		struct task_struct *task;
		void (*run)(struct program *program, void *arg);
		void *arg;
	} helpers[PROGRAM_TASKS];
	u64 closed_at;

	const struct message *sending;	/* from its first try until its last */
	bool blocking, monitors, recverr, writing;
	bool asleep;			/* it reads nothing until the story wakes it */
	u64 read_pause;
	u64 unstalled;			/* from RDS_CMSG_CONG_UPDATE */
	void *scratch;			/* a page whose cookie rides on messages */
	struct loan *loan;		/* that it borrows */

	bool cancelling, cancelling_group;
	const struct endpoint *cancelled;	/* NULL for all */
	const struct message **last_read;	/* from each endpoint */

	struct tenure *tenure;
	struct view *views;		/* of each endpoint */
	u64 joined_at;
	u64 blind_until;		/* it has lost or skipped events up to then */
	u32 position;			/* of its port, while it is bound */
	u8 close_reason;
	u32 unread[ADDRESSES];		/* as its close began */
	u32 late_unread;		/* at most so many more by the end of that */
};

struct world {
	struct plan plan;
	bool faulty;			/* faults may still begin */
	bool ending;			/* all nodes are being unloaded */
	struct node nodes[MAX_NODES];
	int floating_node;		/* or -1 */
	u64 cut_until;
	u32 work;			/* frames and reads, on all nodes */
	struct list_head programs;
	int endpoint_count;
	struct endpoint endpoints[MAX_ENDPOINTS];
};

extern struct world world;

#define planned(mask)		(!!(world.plan.faults & (mask)))
#define for_each_node(at)	for (struct node *at = world.nodes; \
				     at < world.nodes + world.plan.nodes; at++)
#define for_each_endpoint(at)	for (struct endpoint *at = world.endpoints; \
				     at < world.endpoints + world.endpoint_count; at++)

static inline bool has_listener_always(const struct node *node)
{
	return node->host->net == &node->host->initial_net;
}

/* plan.c */
void plan_world(u64 seed);
void plan_tunables(struct rdsib_net_tunables *tunables);
void plan_budgets(struct rdsib_node_tunables *budgets);
u32 plan_length(void);
struct in6_addr address_of(int address);
int address_number(const struct in6_addr *addr);
struct node *node_at(int address);

/* boot.c */
void boot_node(void *node);
void unload_node(void *node);
void crash_node(struct node *node);
void lift_limits(void *node);

/* program.c */
void programs_start(void);
void program_tell_to_close(struct program *program);
void programs_crash(struct node *node);
bool program_help(struct program *program, void (*run)(struct program *, void *), void *arg);
struct program *program_pick(void);
void program_pause(u64 ns);

/* writer.c and reader.c */
struct message;
void write_messages(struct program *program);
int write_message(struct program *program, struct message *message, struct node_message *call);
void write_probe(struct program *program, void *to);
bool read_event(struct program *program, struct rdsib_event *event);
void read_messages(struct program *program, void *unused);

/* remote.c */
void remote_begin(void);
void remote_borrow(struct program *program);
void remote_status(struct program *program, const struct rds_rdma_notify *notify);
void remote_program_gone(const struct program *program, bool crashed);
void remote_audit(void);

/* zerocopy.c */
void zerocopy_begin(void);
void zerocopy_prepare(struct message *message, struct node_message *call);
void zerocopy_completed(const struct program *program, u32 cookie);
void zerocopy_cancelled(const struct program *program, const struct endpoint *to, u64 begun_at);
void zerocopy_crash(const struct node *node);
const struct message *zerocopy_outstanding(void);
void zerocopy_audit(void);

/* faults.c */
void faults_run(void *unused);

/* story.c */
void story_run(u64 seed);

/* reach.c and main.c */
bool story_reached_everything(void);
bool was_reached(const char *what, u64 count);

/* Sums over all seeds, to show that they reach what they are meant to. */
struct totals {
	u64 seeds, events, messages, bytes, lost, operations;
	u64 port_events, group_reads, receipts[RDS_RDMA_OTHER_ERROR + 1];
	u64 overtakings, stale_links, failed_allocations;
	u64 counters[RDSIB_STAT_COUNT];
	u64 feats[16];			/* see legacy/totals.h */
	u64 digest;			/* of each seed's last moment and last draw */
};

extern struct totals *totals;

#endif
