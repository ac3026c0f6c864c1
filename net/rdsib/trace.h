/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdsib

#if !defined(_RDSIB_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _RDSIB_TRACE_H

#include <linux/tracepoint.h>

#include "object/addr.h"

#define RDSIB_TRACE_KEY_FIELDS		\
	__array(u8, local, 16)		\
	__array(u8, peer, 16)		\
	__field(u8, tos)

#define RDSIB_TRACE_ASSIGN_KEY(key) ({				\
	memcpy(__entry->local, &(key)->addr.local, 16);		\
	memcpy(__entry->peer, &(key)->addr.peer, 16);		\
	__entry->tos = (key)->tos;				\
})

#define RDSIB_TRACE_KEY_FORMAT	"local=%pI6c peer=%pI6c tos=%u "
#define RDSIB_TRACE_KEY_VALUES	__entry->local, __entry->peer, __entry->tos

TRACE_EVENT(rdsib_state,
	    TP_PROTO(const struct rdsib_session_key *key, const char *from, const char *to),
	    TP_ARGS(key, from, to),
	    TP_STRUCT__entry(RDSIB_TRACE_KEY_FIELDS
			     __array(char, from, 12)
			     __array(char, to, 12)),
	    TP_fast_assign(RDSIB_TRACE_ASSIGN_KEY(key);
			   strscpy_pad(__entry->from, from, 12);
			   strscpy_pad(__entry->to, to, 12)),
	    TP_printk(RDSIB_TRACE_KEY_FORMAT "from=%s to=%s", RDSIB_TRACE_KEY_VALUES,
		      __entry->from, __entry->to));

/* A link fell, or an attempt failed. */
TRACE_EVENT(rdsib_failure,
	    TP_PROTO(const struct rdsib_session_key *key, const char *reason),
	    TP_ARGS(key, reason),
	    TP_STRUCT__entry(RDSIB_TRACE_KEY_FIELDS
			     __array(char, reason, 16)),
	    TP_fast_assign(RDSIB_TRACE_ASSIGN_KEY(key);
			   strscpy_pad(__entry->reason, reason, 16)),
	    TP_printk(RDSIB_TRACE_KEY_FORMAT "reason=%s", RDSIB_TRACE_KEY_VALUES,
		      __entry->reason));

DECLARE_EVENT_CLASS(rdsib_frame,
		    TP_PROTO(const struct rdsib_session_key *key, u64 bufid, u64 ack, u32 len),
		    TP_ARGS(key, bufid, ack, len),
		    TP_STRUCT__entry(RDSIB_TRACE_KEY_FIELDS
				     __field(u32, len)
				     __field(u64, bufid)
				     __field(u64, ack)),
		    TP_fast_assign(RDSIB_TRACE_ASSIGN_KEY(key);
				   __entry->len = len;
				   __entry->bufid = bufid;
				   __entry->ack = ack),
		    TP_printk(RDSIB_TRACE_KEY_FORMAT "bufid=%llu ack=%llu len=%u",
			      RDSIB_TRACE_KEY_VALUES, __entry->bufid, __entry->ack, __entry->len));

DEFINE_EVENT(rdsib_frame, rdsib_frame_tx,
	     TP_PROTO(const struct rdsib_session_key *key, u64 bufid, u64 ack, u32 len),
	     TP_ARGS(key, bufid, ack, len));

DEFINE_EVENT(rdsib_frame, rdsib_frame_rx,
	     TP_PROTO(const struct rdsib_session_key *key, u64 bufid, u64 ack, u32 len),
	     TP_ARGS(key, bufid, ack, len));

/* An ack that freed frames. @way is the name of its counter. */
TRACE_EVENT(rdsib_ack,
	    TP_PROTO(const struct rdsib_session_key *key, u64 ack, const char *way),
	    TP_ARGS(key, ack, way),
	    TP_STRUCT__entry(RDSIB_TRACE_KEY_FIELDS
			     __array(char, way, 16)
			     __field(u64, ack)),
	    TP_fast_assign(RDSIB_TRACE_ASSIGN_KEY(key);
			   strscpy_pad(__entry->way, way, 16);
			   __entry->ack = ack),
	    TP_printk(RDSIB_TRACE_KEY_FORMAT "ack=%llu way=%s", RDSIB_TRACE_KEY_VALUES,
		      __entry->ack, __entry->way));

/* A request on the data lane was timed, and the window has followed. */
TRACE_EVENT(rdsib_window,
	    TP_PROTO(const struct rdsib_session_key *key, u64 round_trip_ns, u64 path_ns,
		     u32 window),
	    TP_ARGS(key, round_trip_ns, path_ns, window),
	    TP_STRUCT__entry(RDSIB_TRACE_KEY_FIELDS
			     __field(u32, window)
			     __field(u64, round_trip_ns)
			     __field(u64, path_ns)),
	    TP_fast_assign(RDSIB_TRACE_ASSIGN_KEY(key);
			   __entry->window = window;
			   __entry->round_trip_ns = round_trip_ns;
			   __entry->path_ns = path_ns),
	    TP_printk(RDSIB_TRACE_KEY_FORMAT "round_trip_ns=%llu path_ns=%llu window=%u",
		      RDSIB_TRACE_KEY_VALUES, __entry->round_trip_ns, __entry->path_ns,
		      __entry->window));

/* @port is -1 for all ports. */
TRACE_EVENT(rdsib_stall,
	    TP_PROTO(const struct rdsib_session_key *key, bool ours, bool stalled, int port),
	    TP_ARGS(key, ours, stalled, port),
	    TP_STRUCT__entry(RDSIB_TRACE_KEY_FIELDS
			     __field(bool, ours)
			     __field(bool, stalled)
			     __field(int, port)),
	    TP_fast_assign(RDSIB_TRACE_ASSIGN_KEY(key);
			   __entry->ours = ours;
			   __entry->stalled = stalled;
			   __entry->port = port),
	    TP_printk(RDSIB_TRACE_KEY_FORMAT "side=%s stalled=%d port=%d", RDSIB_TRACE_KEY_VALUES,
		      __entry->ours ? "local" : "peer", __entry->stalled, __entry->port));

/* @reason is the name of the counter. */
TRACE_EVENT(rdsib_drop,
	    TP_PROTO(const struct rdsib_session_key *key, const char *reason, u32 messages),
	    TP_ARGS(key, reason, messages),
	    TP_STRUCT__entry(RDSIB_TRACE_KEY_FIELDS
			     __array(char, reason, 24)
			     __field(u32, messages)),
	    TP_fast_assign(RDSIB_TRACE_ASSIGN_KEY(key);
			   strscpy_pad(__entry->reason, reason, 24);
			   __entry->messages = messages),
	    TP_printk(RDSIB_TRACE_KEY_FORMAT "reason=%s messages=%u", RDSIB_TRACE_KEY_VALUES,
		      __entry->reason, __entry->messages));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
