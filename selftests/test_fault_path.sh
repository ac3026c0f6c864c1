#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A stream in each direction stays intact while the path fails.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

blackout() {
	local cut_ms

	begin_case
	start_stream --pause 5
	cut_port 1
	start_clock
	sleep 3
	cut_ms=$(elapsed_ms)
	mend_port 1
	flows
	finish_streams
	((gap_ms > cut_ms / 2))
	measured blackout $((gap_ms - cut_ms))
}

lossy_path() {
	begin_case
	prepare_spoiling
	spoil_path
	start_stream
	sleep 5
	finish_streams
	expect_match "$(tc -s qdisc show dev eth1)" 'dropped [1-9]'
	measured lossy_path "$gap_ms"
}

device_returns() {
	begin_case
	start_stream --pause 5
	start_clock
	delete_device "$1" 1
	measured device_delete "$(elapsed_ms)"
	sleep 1
	add_device "$1" 1
	await 20 risen 1 here reconnects
	flows
	finish_streams
	risen 1 "$1" fail_device_gone fail_address_gone
	measured device_gap "$gap_ms"
}

addresses_move() {
	begin_case
	start_stream --pause 5
	move_addresses
	await 20 runs_on "${provider}2"
	flows
	finish_streams
	measured address_move "$gap_ms"
}

# peer_goes_silent idle|busy
peer_goes_silent() {
	begin_case
	answered
	[[ $1 == idle ]] || start_stream --pause 5
	stamp_log
	cut_port 1
	start_clock
	await 20 is_down
	measured "silent_$1" "$(elapsed_ms)"
	risen 1 here fail_silent fail_stuck

	# The attempts that fail meanwhile add nothing to the log.
	[[ $1 == idle ]] || await 20 risen 1 here fail_timeout
	expect_equal "$(new_log | grep -cF "$RDSIB_PEER")" 1
	mend_port 1
	answered
	finish_streams
}

run_cases blackout lossy_path "device_returns here" "device_returns peer" addresses_move \
	"peer_goes_silent idle" "peer_goes_silent busy"
