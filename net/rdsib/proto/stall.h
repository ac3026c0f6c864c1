/* SPDX-License-Identifier: GPL-2.0 */
/* Which ports are stalled, in each direction of a session. */
#ifndef _RDSIB_STALL_H
#define _RDSIB_STALL_H

#include "proto/portset.h"
#include "proto/wire.h"

/* The peer's ports, as it last told us. */
struct rdsib_stall_view {
	struct rdsib_portset ports;
	bool all;
};

/* Our ports, as the peer should know them. Opposite changes cancel out. */
struct rdsib_stall_news {
	struct rdsib_portset ports;
	struct rdsib_portset untold;	/* where the peer believes otherwise */
	u32 untold_stalls;		/* how many ports are in both sets */
	bool all;
	bool all_untold;
	bool incomplete;		/* the caller is still looking for stalled ports */
	/*
	 * The credits given so far can bring proto.frames to this. A frame past the horizon
	 * at which a port stalled was built by a peer that knew of the stall.
	 */
	u64 horizon;
};

struct rdsib_stalls {
	struct rdsib_stall_view view;
	struct rdsib_stall_news news;
};

void rdsib_stalls_destroy(struct rdsib_stalls *stalls);
int rdsib_stall_view_apply(struct rdsib_stall_view *view,
			   const struct rdsib_wire_control *control, size_t len);
void rdsib_stall_view_clear(struct rdsib_stall_view *view);

int rdsib_stall_news_stall(struct rdsib_stall_news *news, u16 port);
void rdsib_stall_news_unstall(struct rdsib_stall_news *news, u16 port);
void rdsib_stall_news_set_all(struct rdsib_stall_news *news, bool all);
void rdsib_stall_news_clear(struct rdsib_stall_news *news);
void rdsib_stall_news_retell(struct rdsib_stall_news *news);
size_t rdsib_stall_news_encode(struct rdsib_stall_news *news, struct rdsib_wire_control *control);

static inline void rdsib_stall_news_set_incomplete(struct rdsib_stall_news *news, bool incomplete)
{
	news->incomplete = incomplete;
}

static inline bool rdsib_stall_view_has(const struct rdsib_stall_view *view, u16 port)
{
	return view->all || (view->ports.count && rdsib_portset_has(&view->ports, port));
}

static inline bool rdsib_stall_view_any(const struct rdsib_stall_view *view)
{
	return view->all || view->ports.count;
}

static inline bool rdsib_stall_news_pending(const struct rdsib_stall_news *news)
{
	return news->all_untold || news->untold.count;
}

/* Returns whether the peer has been told of every stall. Some may have ended since. */
static inline bool rdsib_stall_news_covers_all(const struct rdsib_stall_news *news)
{
	return !news->untold_stalls && !(news->all && news->all_untold) && !news->incomplete;
}

/* Returns how many ports a STALL or UNSTALL of @len bytes names. */
static inline size_t rdsib_stall_port_count(size_t len)
{
	return (len - RDSIB_CONTROL_HEADER) / sizeof(__be16);
}

#endif
