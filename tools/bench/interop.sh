# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# rdsib at one end and Linux's RDS at the other, against Linux's RDS at both.

# interop_run DIRECTION SENDER RECEIVER. Small messages come last, since a closed socket of
# rdsib's still delivers the thousands of them that it holds.
interop_run() {
	use_pair "$2" "$3"
	bench stream -s 8192 -t 0.3 "$RDSIB_PEER"
	bench rtt -t 0.5 "$RDSIB_PEER"
	run_qperf lat 64 && record "64 B latency $1" us "${got[latency]:-null}" 1000
	run_qperf bw 65536 && record "64 KiB stream $1" MB/s "${got[bw]:-0}" 1000000
	run_qperf bw 8192 && record "8 KiB stream $1" MB/s "${got[bw]:-0}" 1000000
	run_qperf bw 64 && record "64 B stream $1" msg/s "${got[bw]:-0}" 64
}

interop_turn() {
	local module=$who

	case $who in
	rdsib) module+=:linux_peers=1 ;;
	rdsib:*) module+=,linux_peers=1 ;;
	esac
	interop_run "to Linux's" "$module" linux
	interop_run "from Linux's" linux "$module"
}

part_interop() {
	take_turns "$rounds" 'rdsib|linux|control' interop_turn
}
