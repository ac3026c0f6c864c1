# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# rdsib at one end and Linux's RDS at the other, against Linux's RDS at both.

# interop_run DIRECTION SENDER RECEIVER. Small messages come last, since a closed socket of
# rdsib's still delivers the thousands of them that it holds.
interop_run() {
	use_pair "$2" "$3"
	bench stream -s 8192 -t 0.3 "$RDSIB_PEER"
	bench rtt -t 0.5 "$RDSIB_PEER"
	latency 64 " $1"
	stream 65536 " $1"
	stream 8192 " $1"
	small_stream 64 " $1"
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
