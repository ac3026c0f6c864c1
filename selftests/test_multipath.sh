#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# net.rds.multipath: a stream moves to the second port when the first fails, and back.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

tuned=("heartbeat_ms=$((50 * RDSIB_TIME_SCALE))" "peer_timeout_ms=$((200 * RDSIB_TIME_SCALE))")

# expect_paths DEVICE ADDRESS_IN_USE OTHER_ADDRESS
expect_paths() {
	expect_match "$(rdsctl session show "$RDSIB_PEER")" \
		"$RDSIB_LOCAL +$RDSIB_PEER +0 +up +$1/1$2 +[^ ]*$3"
}

# survives FIGURE BREAK MEND [SYSCTL=VALUE...]
survives() {
	only_in_guests
	set_both multipath=1 "${@:4}"
	begin_case
	start_stream --pause 5
	(($# > 3)) || expect_paths "${provider}1" '' "$RDSIB_PEER2"

	"$2"
	await 20 runs_on "${provider}2"
	flows
	(($# > 3)) || expect_paths "${provider}2" ">$RDSIB_PEER2" "$RDSIB_PEER"
	risen 1 here failovers

	"$3"
	await 20 runs_on "${provider}1"
	flows
	risen 1 here failbacks
	finish_streams
	measured "$1" "$gap_ms"
}

cut_first() {
	cut_port 1
}

mend_first() {
	mend_port 1
}

take_down() {
	defer guest-port 1
	ip link set eth1 down
}

bring_up() {
	guest-port 1
	renew_device here 1
}

delete_theirs() {
	delete_device peer 1
}

add_theirs() {
	add_device peer 1
}

port_goes_silent() {
	survives failover cut_first mend_first
}

port_goes_silent_with_tuned_timers() {
	survives failover_tuned cut_first mend_first "${tuned[@]}"
}

port_goes_down() {
	survives failover_port_down take_down bring_up
}

peer_loses_its_device() {
	survives failover_device delete_theirs add_theirs
}

both_ends_must_agree() {
	only_in_guests
	set_both "${tuned[@]}"
	set_sysctl multipath 1
	begin_case
	answered
	cut_port 1
	background answered
	await 20 risen 4 here fail_timeout
	expect_equal "$(rise here failovers)" 0
	[[ $(rdsctl session show) != *"$RDSIB_PEER2"* ]]
	mend_port 1
	wait $!
}

# stays_down NODE OTHER_NODE: the first lets no link come up, though the other keeps trying.
stays_down() {
	await 10 is_down
	mark here peer
	await 20 risen 4 "$2" connect_attempts
	expect_equal "$(rise "$1" links_up)" 0
}

# second_path_needs_admission NODE OTHER_NODE FIRST_ADDRESS SECOND_ADDRESS: the list is the
# first node's, and the addresses are the other's.
second_path_needs_admission() {
	local address

	only_in_guests
	set_both multipath=1 "${tuned[@]}"
	begin_case
	admit "$1" 203.0.113.0/24
	admit "$1" "$3"
	start_stream --pause 5
	cut_port 1
	stays_down "$1" "$2"
	admit "$1" "$4"
	await 20 runs_on "${provider}2"

	for address in "$4" "$3"; do
		mark "$1"
		$1 rdsctl allow del "$address"
		await 10 risen 1 "$1" fail_denied
		stays_down "$1" "$2"
		$1 rdsctl allow add "$address"
		await 20 runs_on "${provider}2"
		flows
	done
	risen 1 here failovers
	finish_streams
}

our_list_binds_the_second_path() {
	second_path_needs_admission here peer "$RDSIB_PEER" "$RDSIB_PEER2"
}

their_list_binds_the_second_path() {
	second_path_needs_admission peer here "$RDSIB_LOCAL" "$RDSIB_LOCAL2"
}

run_cases port_goes_silent port_goes_silent_with_tuned_timers port_goes_down \
	peer_loses_its_device both_ends_must_agree {our,their}_list_binds_the_second_path
