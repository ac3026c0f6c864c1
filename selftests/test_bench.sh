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
		'2 to 30 +>= 10 +MISSED'
}

run_cases stream round_trips beside_bulk beside_a_stall mistakes report
