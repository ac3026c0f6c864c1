#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The peer reloads, reboots or starts late.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

reload() {
	unload peer
	peer guest-load
}

reboot() {
	guest-reboot 2
}

# The peer takes messages whose acks never return, and then forgets them.
peer_restarts() {
	local sender delivered in_doubt first

	begin_case
	start_end here send --pause 2 --sizes 16-4096
	sender=$end
	start_end peer receive
	await 20 is_sending "$sender"
	await 20 risen 100 here tx_messages
	cut_port 1 ingress
	pause 200
	signal_end "$end" KILL
	# The receiver has echoed each of the stream's marks.
	delivered=$(($(rise peer rx_messages) - $(rise peer tx_messages)))

	"$1"
	start_end peer receive --allow-gaps
	await 20 peer 'rdsctl socket show port 4000 | grep -q rds-stream'
	start_clock
	mend_port 1
	answered
	measured "peer_$1" "$(elapsed_ms)"
	signal_end "$sender" TERM
	wait "${sender#*:}"
	wait "${end#*:}"

	first=$(figure "$end" received lowest)
	in_doubt=$(rise here drop_peer_restarted)
	diag "$delivered delivered, $in_doubt in doubt, went on from $first"
	expect_equal "$(rise here peer_restarts)" 1
	expect_equal "$(figure "$end" received missing)" "$first"
	((first >= delivered)) || fail "messages came twice"
	((first - in_doubt < delivered)) || fail "the count in doubt is too low"
}

peer_starts_late() {
	local ping

	begin_case
	unload peer
	background answered
	ping=$!
	# By then the pause between attempts is at its longest.
	await 20 risen 6 here fail_no_listener
	peer guest-load
	start_clock
	wait "$ping"
	measured late_start "$(elapsed_ms)"
	expect_equal "$(counter rx_pings peer)" 1
}

run_cases "peer_restarts reload" "peer_restarts reboot" peer_starts_late
