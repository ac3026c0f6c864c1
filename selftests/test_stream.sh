#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A checksummed stream arrives exactly once and in order while its link is reset.
# The long run: RDSIB_STREAM_MESSAGES=1000000 RDSIB_STREAM_RESETS=100.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

messages=${RDSIB_STREAM_MESSAGES:-12000}
resets=${RDSIB_STREAM_RESETS:-6}
timeout=$((30 * RDSIB_TIME_SCALE))

# The two nodes take turns.
reset_link() {
	local before

	before=$(counter reconnects)
	if (($1 % 2)); then
		rdsctl session reset "$RDSIB_PEER" >/dev/null
	else
		peer rdsctl session reset "$RDSIB_LOCAL" >/dev/null
	fi
	wait_for 10 counter_reaches reconnects $((before + 1))
}

# stream_under_resets OUR_ROLE PEER_ROLE [OPTION...]
# Our sender runs until it is told to stop, so every reconnect falls inside the stream.
stream_under_resets() {
	local step=$(((messages + resets - 1) / resets)) round line replayed
	local options=(--timeout "$timeout" "${@:3}") lines ours theirs report

	report=$(mktemp)
	defer rm "$report"
	replayed=$(counter tx_frames_replayed)
	background peer rds-stream "${options[*]}" --count "$messages" "$2" \
		"$RDSIB_PEER" "$RDSIB_LOCAL" >"$report"
	theirs=$!
	exec {lines}< <(exec rds-stream "${options[@]}" --progress "$step" "$1" \
		"$RDSIB_LOCAL" "$RDSIB_PEER")
	ours=$!
	defer stop "$ours"

	for ((round = 0; round <= resets; round++)); do
		line=
		until [[ $line == progress* ]]; do
			read -ru "$lines" line || fail "the stream ended after $round resets"
			[[ $line == progress* ]] || diag "here: $line"
		done
		((round == resets)) || reset_link "$round"
	done
	kill "$ours"
	line=$(grep -v ^progress <&"$lines")
	diag "here: $line"$'\n'"peer: $(<"$report")"
	wait "$ours"
	wait "$theirs"

	expect_match "$line" 'sent messages=([0-9]+) bytes=([0-9]+)'
	((BASH_REMATCH[1] >= messages))
	expect_match "$(<"$report")" "${BASH_REMATCH[0]/sent/received} missing=0"
	diag "$resets resets, $(($(counter tx_frames_replayed) - replayed)) frames replayed"
}

one_way() {
	stream_under_resets send receive
}

both_ways_on_four_sockets() {
	stream_under_resets both both --sockets 4 --port 4100
}

# verdict STATUS PATTERN RECEIVER_OPTION...: of a receiver that gets messages 5 to 14.
verdict() {
	local common=(--port 4200 127.0.0.1 127.0.0.1)

	background rds-stream --first 5 --count 10 send "${common[@]}" &>/dev/null
	expect_status "$1" rds-stream "${@:3}" receive "${common[@]}"
	expect_match "$output" "$2"
	kill -KILL $! 2>/dev/null || true
	wait $! 2>/dev/null || true
}

judge_finds_faults() {
	verdict 1 'message 0 is lost'
	verdict 0 'messages=10 .* missing=5 lowest=5 highest=14' --allow-gaps
	verdict 1 'message 5 came twice' --allow-gaps --first 6
}

port_is_bound() {
	rdsctl -j socket show | jq -e "any(.local_port == $1)" >/dev/null
}

send_garbage() {
	wait_for 10 port_is_bound 4300
	exec rds-example-send 127.0.0.1 127.0.0.1 4300 "a message with no checksum"
}

judge_finds_damage() {
	background send_garbage &>/dev/null
	expect_status 1 rds-stream --port 4300 receive 127.0.0.1 127.0.0.1
	expect_match "$output" 'is damaged'
}

run_cases judge_finds_faults judge_finds_damage one_way both_ways_on_four_sockets
