#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The strict adapter imitates each driver of rdma/profile.c on both nodes. A request that the
# driver would refuse is a kernel warning, which fails the run.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/../faults.sh"

knobs=/sys/kernel/debug/rdsib

# imitate DRIVER [PARAMETER=VALUE...]
imitate() {
	only_in_guests
	stamp_log
	both "rmmod rdsib && guest-load imitate=$*"
	mark here peer
}

# works_on DRIVER keys|frames lends|copies: how long operations and zero-copy messages move.
works_on() {
	local by_rdma lent

	imitate "$1"
	stream_crosses_resets here
	mark here
	borrow remote unaligned
	borrow zerocopy completion_frees_the_buffer
	by_rdma=$(($(rise here tx_operations) - $(rise here tx_operations_framed)))
	lent=$(rise here tx_bytes_lent)
	expect_equal "$( ((by_rdma)) && echo keys || echo frames)" "$2"
	expect_equal "$( ((lent)) && echo lends || echo copies)" "$3"
}

unfit_adapter_is_named() {
	imitate unfit
	expect_match "$(new_log)" 'rdsib: cannot use rxe1: a send takes fewer than 3 SGEs'
	expect_status 1 rdsctl ping -c 1 "$RDSIB_PEER"
	expect_status 1 rdsctl doctor "$RDSIB_PEER"
	expect_match "$output" 'warning +adapter +rdsib cannot use rxe1: a send takes fewer than 3'
	expect_match "$output" 'broken +adapter +rdsib can use none'
}

# spent_quota_is_named KNOB THINGS...: on the node that dials, and then on one that accepts.
spent_quota_is_named() {
	local named="the quota of ${*:2} on rxe1"

	imitate mlx5
	echo 1 >"$knobs/$1"
	expect_status 1 rdsctl doctor -W "$RDSIB_TIME_SCALE" "$RDSIB_PEER"
	expect_match "$output" "broken +quota +the adapter's quota of queue pairs or keys is spent"
	expect_match "$(new_log)" "rdsib: $named is spent"
	risen 1 here fail_quota
	expect_equal "$(rise here fail_no_memory)" 0

	imitate mlx5
	echo 1 >"$knobs/$1"
	expect_status 1 peer rdsctl ping -c 1 -W "$RDSIB_TIME_SCALE" "$RDSIB_LOCAL"
	expect_status 0 rdsctl doctor -i 0.1
	expect_match "$output" "warning +quota +$named was spent"
	echo 0 >"$knobs/$1"
	answered
}

# Each queue pair takes longer than a step, and the acceptor has to wait out the second.
slow_resources_get_more_time() {
	imitate mlx5
	set_both peer_timeout_ms=3000
	echo 1500 >"$knobs/queue_pair_delay_ms"
	answered
	risen 1 here fail_timeout
}

# bounce_limit LIMIT_KB under|over: is the most that either node has mapped so, against 4 MiB,
# when more than that has waited to be read?
bounce_limit() {
	local options=(--sockets 24 --sizes 60000) node receiver sender peak

	imitate swiotlb "bounce_limit_kb=$1"
	start_end peer receive "${options[@]}"
	receiver=$end
	start_end here send "${options[@]}"
	sender=$end
	await 20 risen 24 peer rx_messages
	signal_end "$receiver" STOP
	await 20 counter_reaches recv_memory $((8 << 20)) peer
	signal_end "$receiver" CONT
	signal_end "$sender" TERM
	wait "${sender#*:}"
	wait "${receiver#*:}"
	expect_no_harm
	for node in here peer; do
		peak=$($node cat "$knobs/mapped_peak")
		diag "$node had $((peak >> 10)) KiB mapped"
		[[ $node == peer || $2 == under ]] || continue
		expect_equal "$( ((peak < 4 << 20)) && echo under || echo over)" "$2"
	done
}

[[ -z ${RDSIB_GUEST-} ]] || trap "both 'rmmod rdsib; guest-load'" EXIT
run_cases "works_on "{mlx5,mlx4,irdma,cxgb4,hfi1}" keys lends" \
	"works_on "{bnxt_re,i40iw,ocrdma}" keys copies" \
	"works_on "{hns,swiotlb}" frames lends" unfit_adapter_is_named \
	"spent_quota_is_named "{"no_queue_pairs queue pairs","no_keys memory keys"} \
	slow_resources_get_more_time "bounce_limit "{"1024 under","1048576 over"}
