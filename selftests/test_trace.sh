#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each tracepoint fires, with the right values.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

tracer=/sys/kernel/tracing/instances/rdsib-test
session="local=::ffff:$RDSIB_LOCAL peer=::ffff:$RDSIB_PEER tos=0"

start_tracing() {
	forget_sessions
	mkdir "$tracer"
	defer rmdir "$tracer"
	echo 1 >"$tracer/events/rdsib/enable"
}

# expect_event NAME FIELDS: the fields are a regular expression.
expect_event() {
	wait_for 10 grep -qE " rdsib_$1: $session $2\$" "$tracer/trace"
}

connect() {
	rdsctl ping -c 1 -W $((10 * RDSIB_TIME_SCALE)) "$RDSIB_PEER" >/dev/null
}

every_event_is_documented() {
	local page event

	page=$(<"$data_dir/tracing.rst")
	for event in /sys/kernel/tracing/events/rdsib/*/; do
		expect_match "$page" "\`\`$(basename "$event")\`\`"
	done
}

states_and_failures() {
	start_tracing
	connect
	expect_event state 'from=syncing to=up'
	rdsctl session reset "$RDSIB_PEER"
	expect_event failure reason=reset
	expect_event state 'from=up to=[a-z]+'
}

# A ping is a frame's header and one empty packet.
frames_and_acks() {
	start_tracing
	connect
	expect_event frame_tx 'bufid=1 ack=0 len=44'
	expect_event frame_rx 'bufid=1 ack=[01] len=44'
	expect_event ack 'ack=1 way=acks_by_(frame|word|control)'
}

# stall local|peer: the side whose port fills, and then closes.
stall() {
	local reader at_reader=() at_writer=(peer) addresses=("$RDSIB_PEER" "$RDSIB_LOCAL")

	[[ $1 == local ]] || at_reader=(peer) at_writer=() addresses=("$RDSIB_LOCAL" "$RDSIB_PEER")
	start_tracing
	background_ready "${at_reader[@]}" rds-hold sockets "${addresses[1]}" 4000 1
	reader=$!
	background_ready "${at_writer[@]}" rds-hold stall "${addresses[@]}" 4000
	expect_event stall "side=$1 stalled=1 port=4000"
	stop "$reader"
	expect_event stall "side=$1 stalled=0 port=4000"
}

drop_at_the_receiver() {
	start_tracing
	background peer rds-example-events "$RDSIB_PEER" "$RDSIB_LOCAL" 4003 >/dev/null
	expect_event drop 'reason=drop_no_port messages=1'
}

drop_at_the_sender() {
	start_tracing
	peer rdsctl allow add 192.0.2.0/24
	defer peer rdsctl allow del 192.0.2.0/24
	background rdsctl ping -W 1000 "$RDSIB_PEER" >/dev/null
	expect_event failure reason=peer_denied
	forget_sessions
	expect_event drop 'reason=drop_evicted messages=1'
}

run_cases every_event_is_documented states_and_failures frames_and_acks "stall local" \
	"stall peer" drop_at_the_receiver drop_at_the_sender
