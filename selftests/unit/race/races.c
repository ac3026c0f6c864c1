// SPDX-License-Identifier: GPL-2.0
/* Orders of events in which seeds found faults. A seed changes with the code, and these stay. */

#include "race/stage.h"

static int data_handshakes;

/* A dialler's second message for the data queue pair is the one that ends the handshake. */
static u64 hold_end_of_handshake(const struct fabric_packet *packet)
{
	bool counts = packet->traffic == FABRIC_HANDSHAKE && packet->lane == RDSIB_LANE_DATA &&
		      packet->from->host == LEADER;

	return counts && ++data_handshakes == 2 ? 200 * MS : NSEC_PER_USEC;
}

/* The peer hears of a closed link only when it is torn down. */
static u64 slow_teardown(void)
{
	return 500 * MS;
}

/*
 * The leader starts a link, sends its HELLO, and gives the link up for another. At the follower
 * that link stays half open, with the HELLO in it, until 100 ms after this has returned.
 */
static void strand_half_open_link(void)
{
	data_handshakes = 0;
	fabric.transit = hold_end_of_handshake;
	fabric.teardown = slow_teardown;
	stage_act(LEADER, NODE_RESET);
	stage_act(LEADER, NODE_RESET);
	sim_run_for(100 * MS);
}

static void exchange_messages(void)
{
	stage_send(LEADER);
	stage_send(FOLLOWER);
	sim_run_for(5 * NSEC_PER_SEC);
	sim_require(!stage_counter(LEADER, peer_restarts) &&
		    !stage_counter(FOLLOWER, peer_restarts), "a peer is taken to have restarted");
	sim_require(stage_read(LEADER) == 1 && stage_read(FOLLOWER) == 1, "a message is lost");
}

/* The stale HELLO acks less than a later packet has. */
static void stale_link_after_messages(void)
{
	stage_send(LEADER);
	stage_read(FOLLOWER);
	strand_half_open_link();
	exchange_messages();
	sim_require(fabric_counts.stale_links == 1, "the link was not stale");
}

/* The stale HELLO knows of no history, as that of a peer that has lost its memory would. */
static void stale_link_before_messages(void)
{
	fabric_cut(NULL, NULL, sim_now + 5 * MS);
	stage_send(LEADER);
	stage_cancel(LEADER);
	sim_run_for(10 * MS);
	stage_act(LEADER, NODE_RESET);
	sim_run_for(2 * NSEC_PER_SEC);
	sim_require(stage_counter(LEADER, links_up) && !stage_counter(LEADER, tx_frames),
		    "the session is not up and unused");
	strand_half_open_link();
	exchange_messages();
	sim_require(fabric_counts.stale_links == 1, "the link was not stale");
}

/* The stale link makes a new session, and greets it as an incarnation that has since closed. */
static void stale_link_after_close(void)
{
	stage_send(LEADER);
	stage_read(FOLLOWER);
	strand_half_open_link();
	stage_act(FOLLOWER, NODE_CLOSE);
	sim_run_for(200 * MS);
	sim_require(stage_counter(FOLLOWER, sessions_created) == 2, "the link made no session");
	exchange_messages();
}

/*
 * Both CLOSEs have passed at the follower, but its own is lost with the first path. The leader
 * dials the second path, which names the incarnation that the follower then gives up.
 */
static void second_path_after_close(void)
{
	node_tunables(LEADER)->multipath = 1;
	node_tunables(FOLLOWER)->multipath = 1;
	stage_send(LEADER);
	sim_run_for(100 * MS);
	fabric_cut(&FOLLOWER->devices[0], NULL, sim_now + 100 * MS);
	fabric.teardown = slow_teardown;
	stage_act(LEADER, NODE_CLOSE);
	sim_require(stage_counter(FOLLOWER, tx_close_session), "the follower has not answered");
	stage_fail_first_port(LEADER);
	stage_send(LEADER);
	sim_run_for(5 * NSEC_PER_SEC);
	sim_require(stage_read(FOLLOWER) == 2, "a message is lost");
}

/*
 * A budget of nothing stands for one that another session holds. A waiter that was closed would
 * lose its place, and never wait for long enough to have a hoarder evicted.
 */
static void idle_close_of_waiter(void)
{
	node_tunables(FOLLOWER)->idle_close_s = 1;
	stage_set_reassembly_budget(FOLLOWER, 0);
	stage_send_long(LEADER);
	sim_run_for(5 * NSEC_PER_SEC);
	sim_require(stage_counter(FOLLOWER, grants_deferred) == 1, "the waiter has lost its place");
	stage_set_reassembly_budget(FOLLOWER, 16384);
	sim_run_for(10 * MS);
	sim_require(stage_read(FOLLOWER) == 1, "the message is lost");
}

/* The pages are the adapter's until the link is given up. Its frames still wait for the next. */
static void cancel_of_loan_to_cut_peer(void)
{
	stage_send(LEADER);
	sim_run_for(100 * MS);
	fabric_cut(NULL, NULL, SIM_NEVER);
	stage_send_lent(LEADER);
	stage_cancel(LEADER);
	stage_read(LEADER);
	sim_require(stage_counter(LEADER, tx_bytes_lent), "the adapter has no page");
	sim_require(!stage_completions(), "a send completes while the adapter has its pages");
	sim_run_for((node_tunables(LEADER)->peer_timeout_ms + 100) * MS);
	stage_read(LEADER);
	sim_require(stage_completions() == 1 && !LEADER->mm.pins, "a cancel keeps the pages");

	fabric_heal();
	stage_send(LEADER);
	sim_run_for(5 * NSEC_PER_SEC);
	sim_require(stage_read(FOLLOWER) == 2, "the cancelled message arrives, or another is lost");
}

static u64 slow_follower_control(const struct fabric_packet *packet)
{
	return packet->traffic == FABRIC_SEND && packet->lane == RDSIB_LANE_CONTROL &&
	       packet->from->host == FOLLOWER ? 50 * MS : NSEC_PER_USEC;
}

static void delay_receipts(void)
{
	/* These make the ring grow, so that credits are not what runs out. */
	for (int i = 0; i < 4; i++) {
		stage_send_long(LEADER);
		stage_read(FOLLOWER);
	}
	fabric.transit = slow_follower_control;
}

/* Half of the lower ports could fill each window, and together they have eight windows' worth. */
static void receipts_go_in_turns(void)
{
	delay_receipts();
	for (int port = 100; port < 108; port++)
		stage_send_with_receipts(LEADER, port, RDSIB_MAX_RECEIPTS);
	stage_send_with_receipts(LEADER, STAGE_PORT, 1);
	sim_run_for(225 * MS);
	sim_require(stage_read(FOLLOWER) == 1, "lower ports take every window of receipts");
	sim_run_for(NSEC_PER_SEC);
}

/* The map of refusals covers one window, so no more may leave until receipts come. */
static void window_of_receipts_fills(void)
{
	delay_receipts();
	stage_send_with_receipts(LEADER, STAGE_PORT, RDSIB_MAX_RECEIPTS + 10);
	sim_run_for(20 * MS);
	sim_require(stage_read(FOLLOWER) == RDSIB_MAX_RECEIPTS, "not one window's worth leaves");
	sim_run_for(200 * MS);
	stage_read(LEADER);
	sim_require(stage_read(FOLLOWER) == 10 && stage_receipts() == RDSIB_MAX_RECEIPTS + 10,
		    "a message or its receipt stays behind the window");
}

static bool flood_is_over;

static void join_both(void)
{
	flood_is_over = false;
	stage_join(LEADER);
	stage_join(FOLLOWER);
	stage_send(LEADER);
	sim_run_for(100 * MS);
}

/* In the seeds every node comes back, which would also end the wait. */
static void member_dies_for_good(void)
{
	join_both();
	fabric_cut(NULL, NULL, SIM_NEVER);
	stage_flood_group(LEADER, &flood_is_over);
	sim_run_for(100 * MS);
	sim_require(!flood_is_over, "the send buffer never fills");
	sim_run_for(2 * node_tunables(LEADER)->peer_timeout_ms * MS);
	sim_require(flood_is_over && stage_counter(LEADER, drop_member_gone),
		    "a dead member blocks the group");
}

/* The partition outlasts the search for a stranger, and there is no multicast. */
static void members_meet_after_long_partition(void)
{
	join_both();
	stage_read(FOLLOWER);
	fabric_cut(NULL, NULL, sim_now + 60 * NSEC_PER_SEC);
	node_tunables(LEADER)->idle_close_s = 1;
	node_tunables(FOLLOWER)->idle_close_s = 1;
	sim_run_for(90 * NSEC_PER_SEC);
	stage_flood_group(LEADER, &flood_is_over);
	sim_require(stage_read(FOLLOWER), "former members stay strangers");
	stage_leave(FOLLOWER);
	sim_run_for(100 * MS);
}

/* Its port stays stalled, since it reads nothing. */
static void stalled_member_leaves(void)
{
	join_both();
	stage_flood_group(LEADER, &flood_is_over);
	sim_run_for(10 * NSEC_PER_SEC);
	sim_require(!flood_is_over && stage_counter(LEADER, send_refused_stalled),
		    "the member never stalls");
	stage_leave(FOLLOWER);
	sim_require(flood_is_over, "a member that has left blocks the group");
}

static void member_stays_over_second_path(void)
{
	node_tunables(LEADER)->multipath = 1;
	node_tunables(FOLLOWER)->multipath = 1;
	join_both();
	fabric_cut(&FOLLOWER->devices[0], NULL, SIM_NEVER);
	fabric_cut(NULL, &FOLLOWER->devices[0], SIM_NEVER);
	stage_flood_group(LEADER, &flood_is_over);
	sim_run_for(10 * NSEC_PER_SEC);
	sim_require(!stage_counter(LEADER, drop_member_gone) && stage_read(FOLLOWER),
		    "a member is given up while another path reaches it");
	stage_leave(FOLLOWER);
	sim_run_for(100 * MS);
}

/* Each two addresses take two contacts, so all would take 65,536. */
static void members_on_many_addresses(void)
{
	int joined = stage_join_from_loopback(LEADER);

	sim_require(joined > 32 && joined < 72, "%d members can join", joined);
}

/* The follower's second member is only hinted at, and the news of its first comes behind that. */
static void hint_for_loopback_members(void)
{
	struct in6_addr addr;

	for (int i = 0; i < 60; i++) {
		ipv6_addr_set_v4mapped(htonl(0x7f000001 + i), &addr);
		stage_join_extra(LEADER, addr);
	}
	stage_join_extra(FOLLOWER, node_address(FOLLOWER->index, 1, false));
	join_both();
	sim_run_for(NSEC_PER_SEC);
	stage_read(FOLLOWER);
	stage_send_to_group(LEADER);
	sim_require(stage_read(FOLLOWER), "a hint that leads nowhere holds up the session's notes");
}

const struct race races[] = {
	{ "stale_link_after_messages", stale_link_after_messages },
	{ "stale_link_before_messages", stale_link_before_messages },
	{ "stale_link_after_close", stale_link_after_close },
	{ "second_path_after_close", second_path_after_close },
	{ "idle_close_of_waiter", idle_close_of_waiter },
	{ "cancel_of_loan_to_cut_peer", cancel_of_loan_to_cut_peer },
	{ "window_of_receipts_fills", window_of_receipts_fills },
	{ "receipts_go_in_turns", receipts_go_in_turns },
	{ "hint_for_loopback_members", hint_for_loopback_members },
	{ "member_dies_for_good", member_dies_for_good },
	{ "members_meet_after_long_partition", members_meet_after_long_partition },
	{ "stalled_member_leaves", stalled_member_leaves },
	{ "member_stays_over_second_path", member_stays_over_second_path },
	{ "members_on_many_addresses", members_on_many_addresses },
	{}
};
