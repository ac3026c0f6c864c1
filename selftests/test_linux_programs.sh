#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Programs and rdsctl against a peer with Linux's own RDS, and which peers are taken for one.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

# modules HERE PEER: as guest-rds names them. They stay for the next case.
modules() {
	only_in_guests
	guest-rds "$1"
	peer guest-rds "$2"
	mark here
}

restore_modules() {
	guest-rds rdsib
	rdsctl session close force >/dev/null
	peer guest-rds rdsib
}

expect_protocol() {
	expect_json "$(rdsctl -j session show "$RDSIB_PEER" tos 0)" \
		"map(.protocol | test(\"^$1$\")) == [true]"
}

# Connection requests

# Counts those that leave for Linux's port. Offsets count from the IPv4 header: the opcode of
# RoCE, the attribute of a CM datagram, and the port in its service ID.
count_fallbacks() {
	defer tc filter del dev eth1 egress
	tc filter add dev eth1 egress protocol ip u32 match ip dport 4791 0xffff \
		match u8 0x64 0xff at 28 match u16 0x10 0xffff at 64 match u16 18634 0xffff at 86 \
		action pass
}

fallbacks() {
	expect_match "$(tc -s filter show dev eth1 egress)" 'bytes ([0-9]+) pkt'
	echo "${BASH_REMATCH[1]}"
}

silence() {
	defer tc filter del dev eth1 ingress
	tc filter add dev eth1 ingress matchall action drop
}

end_silence() {
	tc filter del dev eth1 ingress
}

refusal() {
	# Reserved for documentation by RFC 5737. Alone on the list, it keeps everybody out.
	admit peer 203.0.113.0/24
}

end_refusal() {
	peer rdsctl allow del 203.0.113.0/24 2>/dev/null
}

# rdsib_is_not_mistaken FAULT COUNTER. The peer listens on Linux's port too.
rdsib_is_not_mistaken() {
	local ping

	modules mixed mixed
	begin_case
	set_sysctl heartbeat_ms $((250 * RDSIB_TIME_SCALE))
	set_sysctl peer_timeout_ms $((1000 * RDSIB_TIME_SCALE))
	count_fallbacks
	"$1"
	background answered
	ping=$!
	await 20 risen 2 here "$2"
	"end_$1"
	wait "$ping"
	expect_equal "$(fallbacks)" 0
	expect_protocol rdsib-5
}

# The cases with Linux's RDS

off_by_default() {
	modules rdsib linux
	rdsctl session close force >/dev/null
	count_fallbacks
	expect_status 1 rdsctl ping -c 1 -W 0.5 "$RDSIB_PEER"
	await 10 risen 2 here fail_no_listener
	expect_equal "$(fallbacks)" 0
	expect_equal "$(rise here links_up)" 0
}

doctor_names_the_cure() {
	modules rdsib linux
	expect_status 1 rdsctl doctor -W $((2 * RDSIB_TIME_SCALE)) "$RDSIB_PEER"
	expect_match "$output" "Linux's"
	expect_match "$output" 'net\.rds\.linux_peers=1'
	expect_equal "$(rise here links_up)" 0
}

session_shows_its_protocol() {
	modules rdsib linux
	rdsctl session close force >/dev/null
	count_fallbacks
	guest-rds mixed
	answered
	(($(fallbacks) > 0))
	expect_protocol 'linux-4.1'
	expect_match "$(rdsctl session show "$RDSIB_PEER")" 'linux-4\.1'
	expect_json "$(rdsctl -j doctor -W "$patience" "$RDSIB_PEER")" .healthy
}

# finish_streams calls this, and the peer has no such counters.
expect_no_harm() {
	expect_equal "$(rise here fail_bad_{frame,sequence,ack,stall} peer_restarts)" 0
}

streams_cross_resets() {
	local resets

	modules mixed linux
	start_stream --pause 10
	start_stream --port 4100 --sizes 1048000-1048576 --pause 1500
	for resets in 1 2; do
		rdsctl session reset >/dev/null
		await 10 risen "$resets" here reconnects
		flows
	done
	finish_streams
}

# qperf's server names a TCP port before it listens there, so its client can be refused
# before either has opened an RDS socket. No other failure is tried again.
run_qperf() {
	local text

	for _ in {1..20}; do
		text=$("$1" qperf "${@:2}" 2>&1) && echo "$text" && return
		[[ $text == *'connect failed: Connection refused'* ]] || break
	done
	echo "$text"
	return 1
}

# qperf_from NODE
qperf_from() {
	local server=(peer qperf) address=$RDSIB_PEER options=(--listen_port 19767 --time 1)

	[[ $1 == here ]] || server=(qperf) address=$RDSIB_LOCAL
	modules mixed linux
	background "${server[@]}" --listen_port 19767
	defer "$1" qperf --listen_port 19767 "$address" quit '>/dev/null'
	expect_status 0 run_qperf "$1" "${options[@]}" --msg_size 64 "$address" rds_lat
	expect_match "$output" 'latency += +[0-9.]*[1-9]'
	expect_status 0 run_qperf "$1" "${options[@]}" --msg_size 64K "$address" rds_bw
	expect_match "$output" 'bw += +[0-9.]*[1-9]'
	risen 10 here rx_messages
	expect_no_harm
}

[[ -z ${RDSIB_GUEST-} ]] || trap restore_modules EXIT
run_cases "rdsib_is_not_mistaken silence fail_timeout" \
	"rdsib_is_not_mistaken refusal fail_peer_denied" off_by_default doctor_names_the_cure \
	session_shows_its_protocol streams_cross_resets "qperf_from "{here,peer}
