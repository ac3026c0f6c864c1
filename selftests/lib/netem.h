/* SPDX-License-Identifier: GPL-2.0 */
/* Delay and loss on the first port of both guests, until the case ends. */
#ifndef SELFTESTS_NETEM_H
#define SELFTESTS_NETEM_H

#include "harness.h"

/* Closes all sessions, so call it before any traffic. */
void prepare_netem(void);
/* Takes the options of tc-netem(8). */
void set_netem(const char *options);
/* This holds for the links that are made later. */
void set_mtu(int bytes);
/* The node's packets wait in its queue, where soft-RoCE still counts them against its limit. */
void hold_packets(enum node node);
void pass_packets(enum node node, int count);
void release_packets(enum node node);
/* Adds packets that mean nothing, so that a stray one does not change what passes. */
void pad_queue(enum node node, int count);
/* Whether all that reaches the node is lost. Unlike cut_path(), this takes held packets too. */
void set_deaf(enum node node, bool deaf);
/*
 * The node's next links send a packet again after @ms without an ack, which is 67 times a
 * power of two. This shortens or lengthens peer_timeout_ms, which the ack timeout follows.
 */
void set_ack_timeout(enum node node, int ms);
/* This is the number of packets that the node's first device has received a second time. */
int64_t duplicate_packets(enum node node);

#endif
