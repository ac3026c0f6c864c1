#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Programs that were written for Linux's own RDS run unchanged.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

cpython() {
	expect_status 0 /usr/bin/python3 -B -m unittest -v \
		test.test_socket.BasicRDSTest test.test_socket.RDSTest
	expect_match "$output" 'BasicRDSTest.* \.\.\. ok'
	expect_match "$output" '\.RDSTest.* \.\.\. ok'
	# With a skip, more follows the OK.
	expect_match "$output" $'Ran [0-9]+ tests[^\n]*\n\nOK$'
	diag "${BASH_REMATCH[0]%%$'\n'*}"
}

# qperf's server names a TCP port before it listens there, so its client can be refused
# before either has opened an RDS socket. No other failure is tried again.
run_qperf() {
	local text

	for _ in {1..20}; do
		text=$(qperf "$@" 2>&1) && echo "$text" && return
		[[ $text == *'connect failed: Connection refused'* ]] || break
	done
	echo "$text"
	return 1
}

# qperf_test TEST SIZE FIGURE
qperf_test() {
	local received

	received=$(counter rx_messages peer)
	background peer qperf --listen_port 19766
	defer qperf --listen_port 19766 "$RDSIB_PEER" quit
	expect_status 0 run_qperf --listen_port 19766 --time 1 --msg_size "$2" "$RDSIB_PEER" "$1"
	expect_match "$output" "$3 += +[0-9.]*[1-9]"
	counter_reaches rx_messages $((received + 10)) peer
}

run_cases cpython "qperf_test rds_lat 64 latency" "qperf_test rds_bw 64K bw"
