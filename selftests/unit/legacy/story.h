/* SPDX-License-Identifier: GPL-2.0 */
/* One seed: the near node runs rdsib, and the far one begins with the model of Linux's RDS. */
#ifndef _SIM_LEGACY_STORY_H
#define _SIM_LEGACY_STORY_H

#include "legacy/linux.h"
#include "legacy/totals.h"
#include "node/node.h"

#define US	NSEC_PER_USEC
#define MS	NSEC_PER_MSEC
#define PORTS	3
#define LONGEST	(LINUX_LONGEST + LINUX_FRAGMENT)

enum fault {
	FAULT_RESET, FAULT_CUT, FAULT_MEMORY, FAULT_SYSCTL, FAULT_CLOSE, FAULT_CANCEL,
	FAULT_NEAR_RESTART, FAULT_FAR_RESTART, FAULT_CHANGE,
	/* These are no single events. */
	FAULT_LOSS, FAULT_DELAY, FAULT_BAD_KEY, FAULT_IDLE, FAULTS
};

#define FAULT(name)	BIT(FAULT_##name)
#define HOLD_UPS	(FAULT(CUT) | FAULT(MEMORY) | FAULT(LOSS) | FAULT(DELAY))

enum module_kind { NO_MODULE, RDSIB, LINUX };

struct port {
	struct side *side;
	u16 number;
	u32 to_write, rcvbuf;
	u32 last_read[PORTS];		/* the latest message from each of the other side's */
	u32 pings, pongs;
	struct task_struct *writer, *reader;
	struct socket sock;		/* with rdsib */
	u32 unread;			/* these two with Linux's RDS */
	u64 congested_at;
};

struct side {
	struct sim_host *host;
	struct side *other;
	enum module_kind module;
	bool closing, has_run_rdsib;
	int tasks;
	u32 restarts;			/* grows as a module begins to stop, and when it has */
	u32 sessions_ended;		/* under earlier modules */
	u32 drops;			/* that have been counted, of its messages */
	struct port ports[PORTS];
};

struct message {
	u32 id, len;
	struct port *from, *to;
	struct loan *loan;		/* that it offers, or if it comes from the borrower, uses */
	bool refused, by_linux, read_by_linux;
	bool may_be_dropped, may_vanish;	/* with a counted drop, and without */
	u32 reads, lapses;		/* the second is the receiver's when it was sent */
};

struct story {
	u32 faults;
	bool faulty;			/* the faults are not over yet */
	bool v6, slow_readers, small_budgets, flood, lends, pings;
	u32 longest, sndbuf;
	u64 pause, task_delay, wire_delay;
	struct linux_settings settings;
	struct side near, far;
};

extern struct story story;

#define planned(mask)		(!!(story.faults & (mask)))
#define for_each_port(at, side)	for (struct port *at = (side)->ports; \
				     at < (side)->ports + PORTS; at++)

/* story.c */
bool story_has_been_calm(u64 since);

/* side.c. These two are for the task that tells the story. */
void side_start(struct side *side, enum module_kind module);
void side_stop(struct side *side, bool crash);
void side_run(struct side *side, void (*run)(void *side));
u32 side_lapses(const struct side *side);

/* program.c */
void programs_start(struct side *side);
void program_deliver(const struct linux_message *arrived);
int program_send(struct message *message, int type, const void *cmsg, size_t len);

/* ledger.c */
void ledger_begin(void);
const u8 *ledger_bytes(u32 key);
struct message *ledger_write(struct port *from, struct port *to, u32 len);
const u8 *ledger_payload(const struct message *message);
struct message *ledger_read(struct port *to, u16 from, const u8 *data, u32 len);
void ledger_resend(const struct linux_message *resent, bool discarded);
void ledger_linux_will_stop(void);
void ledger_side_stops(const struct side *side, enum module_kind module);
const struct message *ledger_missing(void);
bool ledger_losses_are_counted(void);
void ledger_end(void);

/* loan.c */
void loans_begin(void);
bool loan_offer(struct port *from, struct port *to);
void loan_arrives(const struct message *message, u64 cookie, u32 used_key);
void loan_status(const struct rds_rdma_notify *notify);
void loan_prepare_rdma(const struct message *message, struct linux_message *sent);
bool loans_work(const struct port *port);
u8 *loans_find_lent(u32 rkey, u64 addr, u32 len);
bool loans_settled(void);
void loans_audit(void);

#endif
