#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The example leader replicates to its followers, and drops those that die.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

group=(239.77.0.3 7000)

expect_line() {
	local line

	read -r -t "$patience" -u "$from_leader" line || fail "the leader did not say '$1'"
	expect_equal "$line" "$1"
}

# add_follower NODE ADDRESS PORT: its log has its pid, and then the records.
add_follower() {
	local command="echo \$\$; exec rds-example-replicate follow $2 $3 ${group[*]}"

	if [[ $1 == peer ]]; then
		background peer "$command" >"$logs/$3"
	else
		background bash -c "$command" >"$logs/$3"
	fi
	expect_line "follower $2:$3 joined"
}

# has_records PORT REGEX
has_records() {
	local lines

	mapfile -t -s 1 lines <"$logs/$1"
	[[ ${lines[*]} =~ ^$2$ ]]
}

replicate() {
	echo "$2" >&"$to_leader"
	expect_line "record $1 replicated"
}

start_leader() {
	logs=$(mktemp -d)
	defer rm -r "$logs"
	coproc leader { exec rds-example-replicate lead "$RDSIB_LOCAL" 4010 "${group[@]}"; }
	# shellcheck disable=SC2154 # coproc sets it
	defer stop "$leader_PID"
	from_leader=${leader[0]} to_leader=${leader[1]}
}

followers_die_one_by_one() {
	local pid lines=()

	only_in_guests
	answered
	start_leader
	add_follower here "$RDSIB_LOCAL" 4011
	add_follower peer "$RDSIB_PEER" 4012
	add_follower peer "$RDSIB_PEER" 4013
	replicate 1 one
	wait_for 10 has_records 4012 one

	read -r pid <"$logs/4012"
	peer kill -KILL "$pid"
	expect_line "follower $RDSIB_PEER:4012 dropped: it ended"
	replicate 2 two
	wait_for 10 has_records 4013 "one two"

	# The receipt and the event have one cause, so either can come first.
	cut_port 1
	echo three >&"$to_leader"
	read -r -t "$patience" -u "$from_leader" 'lines[0]'
	read -r -t "$patience" -u "$from_leader" 'lines[1]'
	expect_equal "$(printf '%s\n' "${lines[@]}" | sort)" \
		"follower $RDSIB_PEER:4013 dropped: its node was lost"$'\n'"record 3 replicated"
	replicate 4 four

	mend_port 1
	expect_line "follower $RDSIB_PEER:4013 joined"
	replicate 5 five
	wait_for 10 has_records 4011 "one two three four five"
	# The third had left before the node was found down, so it may arrive late.
	wait_for 10 has_records 4013 "one two (three )?five"
}

leader_ends_with_its_input() {
	expect_status 0 rds-example-replicate lead "$RDSIB_LOCAL" 0 "${group[0]}" 7001 <<<$'a\nb'
	expect_equal "$output" $'record 1 replicated\nrecord 2 replicated'
}

run_cases followers_die_one_by_one leader_ends_with_its_input
