#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# This tree's module works with each of ./releases, whichever node has which, and under
# each release's rdsctl. selftests/vm/run builds the releases when it is given --releases.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

top=$(realpath "$(dirname "$0")/..")
note=/sys/module/rdsib/notes/.note.gnu.build-id

# Modules

find_release() {
	only_in_guests
	tree=$top/build/releases/$1
	built=$tree/build/$RDSIB_KERNEL
	[[ -s $built/build-id ]] || fail "release $1 is not built: give selftests/vm/run --releases"
}

# Both nodes start afresh, so that neither sees the other restart.
load_today() {
	both 'rmmod rdsib && guest-load'
}

# has_release NODE. Versions can be equal, but no two builds have the same id.
has_release() {
	$1 cmp -s "$note" "$built/build-id"
}

# mix VERSION NODE: that node has the release, and the other has this tree's module.
# They stay so for the next case, since a change takes seconds.
mix() {
	local other=here

	[[ $2 == peer ]] || other=peer
	find_release "$1"
	if ! has_release "$2"; then
		$2 rmmod rdsib
		$other 'rmmod rdsib && guest-load'
		$2 guest-load --file "$built/rdsib.ko"
	fi
	has_release "$2" || fail "$2 does not run release $1"
	expect_equal "$($2 cat /sys/module/rdsib/version)" "$1"
	expect_status 1 has_release "$other"
	mark here peer
}

# Other tests' cases. Those of this tree may read only the counters that every release has, and
# expect only what every release does.

# borrow_released TEST CASE...: of the release's tree, with its rdsctl on both nodes.
borrow_released() {
	local path=$tree/build/bin:$PATH

	expect_passes $(($# - 1)) env CASES="${*:2}" PATH="$path" \
		RDSIB_RSH="$RDSIB_RSH PATH=$path;" "$tree/selftests/test_$1.sh"
}

expect_no_violation() {
	local node values

	for node in here peer; do
		values=$($node rdsctl stats)
		[[ ! $values =~ (fail_bad[a-z_]*|rnr_errors)\ [1-9] ]] ||
			fail "$node counted ${BASH_REMATCH[1]}"
	done
}

# The cases. Each takes a version, and the node that runs it.

streams_cross_resets() {
	mix "$@"
	stream_crosses_resets here peer
	# Those resets may have found no frame in flight. These are sure to.
	borrow fault_link reset_with_full_queues
	expect_no_violation
}

messages_and_sessions() {
	mix "$@"
	borrow message sizes_around_boundaries largest_message ping
	borrow session heartbeat close_session
	borrow events nobody_on_the_port
	expect_no_violation
}

stalls() {
	mix "$@"
	borrow stall stall_and_unstall_codes stall_outlives_the_link full_budget_stalls_all_ports
	borrow fault_link reset_with_both_ports_stalled
	expect_no_violation
}

remote_memory() {
	mix "$@"
	borrow remote write_and_read unaligned operations_and_messages_keep_their_order \
		both_ways_at_once bad_cookie_fails_alone scattered
	borrow atomic fetch_and_add compare_and_swap masked_add masked_swap
	borrow remote_region every_way_to_a_cookie use_once
	borrow remote_fault interrupted_atomic_is_done_once
	borrow zerocopy completion_frees_the_buffer
	borrow remote_no_port cookies_to_an_empty_port
	expect_no_violation
}

# Only 0.1.0 lacks these, and the cases want it on the peer.
no_receipts_watches_or_groups() {
	mix 0.1.0 peer
	expect_passes 3 rds-older-peer
	expect_no_violation
}

# The release's own tests judge the text and the JSON, since they say what its users saw.
released_rdsctl() {
	find_release "$1"
	load_today
	expect_status 1 has_release here
	expect_status 1 has_release peer
	borrow_released rdsctl ping_is_answered sessions_are_shown_and_filtered \
		reset_takes_the_matching_links stall_is_shown_at_both_ends stats_are_listed \
		monitor_follows_stalls allow_list_is_kept
	expect_json "$("$tree/build/bin/rdsctl" -j doctor -W "$patience" "$RDSIB_PEER")" .healthy
}

cases=(no_receipts_watches_or_groups)
while read -r version _; do
	for node in peer here; do
		for name in streams_cross_resets messages_and_sessions stalls remote_memory; do
			cases+=("$name $version $node")
		done
	done
	cases+=("released_rdsctl $version")
done < <(grep '^[0-9]' "$top/selftests/releases")

# A failed case may have left a node with no module.
[[ -z ${RDSIB_GUEST-} ]] || trap "both 'rmmod rdsib; guest-load'" EXIT
run_cases "${cases[@]}"
