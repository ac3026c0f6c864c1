#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdsctl bench sends what it says that it sent, and the report's arithmetic is right.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

patience=$((10 * RDSIB_TIME_SCALE))

# Each case has its own ports, since the last one's server may not be gone yet.
serve() {
	port=$1
	background_ready peer rdsctl bench serve -p "$port" "$RDSIB_PEER"
}

bench() {
	rdsctl -j bench "$@" -p "$port" -W "$patience" "$RDSIB_PEER"
}

stream() {
	local bytes

	serve 18700
	bytes=$(counter rx_bytes peer)
	expect_json "$(bench stream -s 100 -c 50 -m 8 -n 3)" '.messages == 50 and .sockets == 3
		and (.bytes_per_s - 5000 * 1e6 / .elapsed_us | fabs) <= 1'
	expect_equal "$(counter rx_bytes peer)" $((bytes + 5000))
}

round_trips() {
	local bytes

	serve 18710
	bytes=$(counter rx_bytes)
	expect_json "$(bench rtt -s 300000 -c 6 -d 3 -n 2)" '.messages == 6 and .min_us > 0
		and ([.min_us, .p50_us, .p90_us, .p99_us, .max_us, .elapsed_us] | . == sort)'
	expect_equal "$(counter rx_bytes)" $((bytes + 1800000))
}

beside_bulk() {
	local bytes

	serve 18720
	bytes=$(counter rx_bytes peer)
	expect_json "$(bench rtt -c 5 -b "$RDSIB_PEER")" '.messages == 5 and .bulk_bytes_per_s > 0'
	counter_reaches rx_bytes $((bytes + (1 << 20))) peer
}

zero_copy() {
	local bytes

	serve 18750
	bytes=$(counter rx_bytes peer)
	expect_json "$(bench stream -z -s 128k -c 40)" '.messages == 40 and .completions == 40'
	expect_json "$(bench stream -z -s 100 -c 70 -m 8 -n 2)" '.completions == 70'
	expect_equal "$(counter rx_bytes peer)" $((bytes + 40 * 131072 + 7000))
}

# The client itself checks that a written block is there when its answer comes.
blocks() {
	local operations regions

	serve 18760
	operations=$(counter tx_operations peer)
	regions=$(counter regions)
	expect_json "$(bench block -c 20 -d 8 -n 2)" '.messages == 20 and .size_bytes == 8192'
	expect_json "$(bench block -w -s 5000 -c 10 -d 3)" '.messages == 10 and .min_us > 0'
	expect_json "$(bench block -w -s 512k -c 3 -d 2)" '.messages == 3
		and (.bytes_per_s - 3 * 524288 * 1e6 / .elapsed_us | fabs) <= 1'
	expect_equal "$(counter tx_operations peer)" $((operations + 33))
	expect_equal "$(counter regions)" "$regions"
}

beside_reads() {
	local operations

	serve 18770
	operations=$(counter tx_operations peer)
	expect_json "$(bench rtt -c 5 -r -b "$RDSIB_PEER")" '.messages == 5
		and .bulk_bytes_per_s > 0'
	counter_reaches tx_operations $((operations + 1)) peer
}

# The meter starts neither flood until it has heard from both.
floods() {
	local log seconds=$RDSIB_TIME_SCALE meter

	port=18780
	log=$(mktemp)
	defer rm "$log"
	background peer rdsctl -j bench meter -n 2 -t "$seconds" -p "$port" -W "$patience" \
		"$RDSIB_PEER" >"$log"
	meter=$!
	wait_for 60 grep -q ready "$log"
	background rdsctl bench flood -s 8k -t "$seconds" -p "$port" -W "$patience" \
		"$RDSIB_PEER" >/dev/null
	expect_json "$(bench flood -s 8k -t "$seconds")" '.sessions == 1 and .links_dropped == 0'
	wait "$meter"
	expect_json "$(tail -n 1 "$log")" '.sessions == 2 and .slowest_bytes_per_s > 0
		and .slowest_bytes_per_s <= .fastest_bytes_per_s and .links_dropped == 0
		and (.slowest_bytes_per_s + .fastest_bytes_per_s - .bytes_per_s | fabs) <= 1'
}

beside_a_stall() {
	local unstalls

	serve 18730
	unstalls=$(counter rx_unstall)
	expect_json "$(bench rtt -c 20 -n 20 -x)" '.messages == 20 and .sockets_woken == 0'
	counter_reaches rx_unstall $((unstalls + 1))
}

mistakes() {
	expect_status 1 rdsctl bench rtt -p 18740 -W 0.1 "$RDSIB_PEER"
	expect_match "$output" "no answer from $RDSIB_PEER.*bench serve"
	expect_status 2 rdsctl bench stream -s 0 "$RDSIB_PEER"
	expect_match "$output" "SIZE must be"
	expect_status 2 rdsctl bench block -s 1M -d 65 "$RDSIB_PEER"
	expect_match "$output" "must fit in 64 MiB"
	expect_status 2 rdsctl bench rtt -r "$RDSIB_PEER"
	expect_match "$output" "-r needs -b"
	expect_status 1 rdsctl bench flood -p 18740 -W 0.1 "$RDSIB_PEER"
	expect_match "$output" "no answer from $RDSIB_PEER.*bench meter"
	expect_status 1 rdsctl bench meter -p 18740 -W 0.1 "$RDSIB_LOCAL"
	expect_match "$output" "only 0 of 1 senders"
}

# The ratios of the rounds are 2, 30 and 4; that of the medians would be 30.
report() {
	local results

	results=$(jq -n -L "$data_dir" 'include "results";
		{linux: [10, 20, 300], rdsib: [20, 600, 1200]} | [to_entries[] | .key as $who
		| .value | to_entries[] | {part: "speed", work: "64 B stream", unit: "msg/s",
			who: $who, round: .key, value: .value, per: 2}] | results')
	expect_json "$results" '(.rows[0].who.rdsib | .median == 300 and .q1 == 155)
		and (.goals | length == 1 and .[0].median == 4 and .[0].met == false)'
	expect_match "$(jq -r -L "$data_dir" 'include "report"; report' <<<"$results")" \
		'2 to 30 +>= 12 +MISSED'
}

run_cases stream zero_copy round_trips blocks beside_bulk beside_reads beside_a_stall floods \
	mistakes report
