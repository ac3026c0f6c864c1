#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rds-peer, a second implementation of the protocol, against the other node's module.
# well_behaved and broken each play a group of its cases, and judge what the group left behind.
# Each case of the group is then a result of its own. CASES picks a group, and PEER_CASES is a
# pattern that picks within it.
# The long run: RDSIB_PEER_RESTARTS=2000 CASES=broken PEER_CASES=restarts_without_end.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# rds-peer sends no heartbeat while a case waits for a call on the other node.
bear_silence() {
	set_sysctl peer_timeout_ms $((30000 * RDSIB_TIME_SCALE)) peer
}

cases_with_prefix() {
	local name

	for name in $(rds-peer -l | grep -E "^$1_.*(${PEER_CASES-})"); do
		is_left_out "$name" || echo "$name"
	done
}

# play PREFIX: those of rds-peer's cases. A case that fails is left to its own verdict.
play() {
	local names

	mapfile -t names < <(cases_with_prefix "$1")
	((${#names[@]}))
	rds-peer "${names[@]}" 2>&1 | tee -a "$played" | sed -u 's/^/# /' ||
		grep -q "^not ok [0-9]* $1_" "$played"
}

# verdict NAME: ends as that case of rds-peer did.
verdict() {
	local line

	[[ $1 != good_* ]] || only_in_guests
	line=$(grep -E "^(not )?ok [0-9]+ $1( |\$)" "$played") || fail "it was not played"
	[[ $line != *'# SKIP'* ]] || skip "${line#*# SKIP }"
	[[ $line == ok* ]] || fail "rds-peer gave the reason above its line: $line"
}

well_behaved() {
	only_in_guests
	forget_sessions
	rmmod rdsib
	defer guest-load
	defer peer rdsctl session close force
	bear_silence
	play good
}

# The stream shares the adapter, over IPv6.
broken() {
	local options=(--sizes 16-20000 --timeout $((10 * RDSIB_TIME_SCALE))) report receiver sender

	report=$(mktemp)
	defer rm "$report"
	forget_sessions
	defer gauges_return "$(memory_gauges)"
	defer forget_sessions
	# This node's module must not answer for rds-peer when the other calls back.
	rdsctl allow add "$RDSIB_PEER6"
	defer rdsctl allow del "$RDSIB_PEER6"
	defer peer rdsctl session close force

	bear_silence
	background peer rds-stream "${options[*]}" receive "$RDSIB_PEER6" "$RDSIB_LOCAL6" >"$report"
	receiver=$!
	background rds-stream "${options[@]}" --pause $((50 * RDSIB_TIME_SCALE)) \
		send "$RDSIB_LOCAL6" "$RDSIB_PEER6" >/dev/null
	sender=$!
	wait_for 20 session_is up "$RDSIB_PEER6"

	play bad
	expect_json "$(peer rdsctl -j session show "$RDSIB_LOCAL6" tos 0)" '.[0].reconnects == 0'
	kill "$sender"
	wait "$sender"
	wait "$receiver"
	diag "$(<"$report")"
	expect_match "$(<"$report")" 'received messages=[1-9].* missing=0'
}

memory_gauges() {
	peer rdsctl -j stats half_open recv_memory ring_memory reassembly_memory
}

gauges_are() {
	[[ $(memory_gauges) == "$1" ]]
}

gauges_return() (
	wait_for 10 gauges_are "$1"
)

declare -A prefixes=([well_behaved]=good [broken]=bad)
cases=()
for group in ${CASES:-well_behaved broken}; do
	[[ ${prefixes[$group]-} ]] || fail "CASES takes well_behaved or broken, not $group"
	cases+=("$group")
	for name in $(cases_with_prefix "${prefixes[$group]}"); do
		eval "$name() { verdict $name; }"
		cases+=("$name")
	done
done

played=$(mktemp)
trap 'rm "$played"' EXIT
CASES='' run_cases "${cases[@]}"
