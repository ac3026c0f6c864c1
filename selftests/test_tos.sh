#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A session's packets carry its type of service, or for 0 the port's default.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

set_default_tos() {
	local config

	config=$(mktemp -d)
	defer rmdir "$config"
	mount -t configfs configfs "$config"
	defer umount "$config"
	mkdir "$config/rdma_cm/rxe1"
	defer rmdir "$config/rdma_cm/rxe1"
	defer here "echo 0 >$config/rdma_cm/rxe1/ports/1/default_roce_tos"
	echo "$1" >"$config/rdma_cm/rxe1/ports/1/default_roce_tos"
}

# packets_carry SESSION_TOS IP_TOS: in both directions, with a default of 0x68 on this node.
packets_carry() {
	local log

	begin_case
	set_default_tos $((0x68))
	rdsctl ping -c 1 -W "$patience" -Q "$1" "$RDSIB_PEER" >/dev/null
	log=$(mktemp)
	defer rm "$log"
	# Opcodes below 0x20 are those of reliable connections.
	background tcpdump -Z root -i "$RDSIB_DEV" -lnv --immediate-mode -c 4 \
		'udp port 4791 and udp[8] < 0x20' >"$log" 2>&1
	wait_for 20 grep -q listening "$log"
	rdsctl ping -c 1 -W "$patience" -Q "$1" "$RDSIB_PEER" >/dev/null
	wait_for 20 grep -q 'packets captured' "$log"
	expect_equal "$(grep -o 'tos 0x[0-9a-f]*' "$log" | sort -u)" "tos $2"
}

run_cases "packets_carry 0 0x68" "packets_carry 32 0x20"
