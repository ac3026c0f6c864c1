#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stops the traffic over a link that works, and expects rdsctl doctor to say why.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

doctor=(rdsctl -j doctor -W $((10 * RDSIB_TIME_SCALE)) -i "$RDSIB_TIME_SCALE")

# expect_finding STATUS STEP DETAIL [CURE]: in the JSON in $output.
expect_finding() {
	expect_json "$output" "any(.steps[]; .status == \"$1\" and .step == \"$2\" and
		(.detail | test(\"$3\")) and (.cure // \"\" | test(\"${4-}\")))"
}

expect_no_finding() {
	expect_json "$output" "all(.steps[]; .step != \"$1\")"
}

# A closed socket's messages would still be offered to the next case's receiver.
start_afresh() {
	forget_sessions
	defer forget_sessions
}

# The receiver is on this node, where its pid is known.
flood_from_peer() {
	background_ready peer rds-strain flood "$RDSIB_PEER" 4000 "$RDSIB_LOCAL"
}

start_reader() {
	background_ready rds-strain sip "$RDSIB_LOCAL" 4000
	reader=$!
}

peer_sees() {
	[[ $(peer rdsctl -j session show | jq "any($1)") == true ]]
}

stopped_receiver() {
	start_afresh
	start_reader
	kill -STOP "$reader"
	defer kill -CONT "$reader"
	flood_from_peer
	wait_for 10 peer_sees '.stalled_port == [4000]'

	expect_status 1 "${doctor[@]}"
	expect_finding broken stall \
		"^$RDSIB_LOCAL:4000 is stalled with .*KiB unread: rds-strain.$reader. is stopped" \
		"kill -CONT $reader"
	expect_json "$output" "(.healthy | not) and (.steps[-1] |
		[.address, .port, .process[0].pid] == [\"$RDSIB_LOCAL\", 4000, $reader])"
	expect_status 1 rdsctl doctor "$RDSIB_PEER"
	expect_match "$output" "broken +stall +$RDSIB_LOCAL:4000 .*cure: +run kill"

	expect_status 1 peer "${doctor[@]}" "$RDSIB_LOCAL"
	expect_finding broken peer_stall "^$RDSIB_LOCAL:4000 stayed stalled" 'on the peer'
	expect_status 1 peer "${doctor[@]}" "$RDSIB_LOCAL:4000"
	expect_finding broken peer_stall "^$RDSIB_LOCAL:4000 "
}

another_ports_stall_only_warns() {
	start_afresh
	background_ready rds-hold sockets "$RDSIB_LOCAL" 4000 2
	background_ready peer rds-hold stall "$RDSIB_PEER" "$RDSIB_LOCAL" 4000
	expect_status 0 peer "${doctor[@]}" "$RDSIB_LOCAL:4001"
	expect_finding warning peer_stall ':4000 '
	expect_status 0 "${doctor[@]}" "$RDSIB_LOCAL:4001"
	expect_finding warning stall ':4000 .*rds-hold.* does not read it'
}

slow_receiver_is_not_broken() {
	local before

	start_afresh
	start_reader
	before=$(counter tx_unstall)
	flood_from_peer
	wait_for 10 counter_reaches tx_unstall $((before + 1))
	expect_status 0 "${doctor[@]}" -i $((2 * RDSIB_TIME_SCALE))
	expect_finding warning stall ":4000 stalls: rds-strain.$reader. reads more slowly"
	expect_status 0 peer "${doctor[@]}" -i $((2 * RDSIB_TIME_SCALE)) "$RDSIB_LOCAL"
	expect_finding warning peer_stall ':4000 stalls: .* more slowly'
}

dead_receiver() {
	local before

	start_afresh
	start_reader
	flood_from_peer
	before=$(counter drop_no_port)
	stop "$reader"
	wait_for 10 counter_reaches drop_no_port $((before + 10))

	expect_status 1 "${doctor[@]}"
	expect_finding broken discard "from $RDSIB_PEER are discarded: no socket is bound" \
		"on $RDSIB_PEER, rdsctl doctor $RDSIB_LOCAL"
	expect_status 1 "${doctor[@]}" "$RDSIB_LOCAL:4000"
	expect_finding broken socket "no socket is bound to $RDSIB_LOCAL:4000"

	expect_status 0 peer "${doctor[@]}" "$RDSIB_LOCAL"
	expect_finding warning one_way "go to $RDSIB_LOCAL:4000," "rdsctl doctor $RDSIB_LOCAL:4000"
	expect_status 1 peer "${doctor[@]}" "$RDSIB_LOCAL:4000"
	expect_finding broken socket "no socket is bound to $RDSIB_LOCAL:4000" 'start its program'
}

# Only a port that was named, and is on another node, gets a message.
bound_port() {
	local before

	start_afresh
	background_ready rds-hold sockets "$RDSIB_LOCAL6" 4000 1
	before=$(counter rx_messages)
	expect_status 0 peer "${doctor[@]}" "$RDSIB_LOCAL6"
	expect_status 0 "${doctor[@]}" "[$RDSIB_LOCAL6]:4000"
	expect_finding ok socket ":4000 is bound by rds-hold.$!."
	expect_equal "$(counter rx_messages)" "$before"
	expect_status 0 peer "${doctor[@]}" "'[$RDSIB_LOCAL6]:4000'"
	expect_finding ok socket ':4000 is bound: it took an empty message'
	expect_equal "$(counter rx_messages)" $((before + 1))
}

spent_receive_budget() {
	local port

	start_afresh
	background_ready rds-hold sockets "$RDSIB_LOCAL" 4000 16
	for port in {4000..4011}; do
		background_ready rds-hold stall "$RDSIB_LOCAL" "$RDSIB_LOCAL" "$port"
	done
	set_sysctl recv_budget_kb 256
	background_ready peer rds-hold stall "$RDSIB_PEER" "$RDSIB_LOCAL" 4015
	wait_for 10 peer_sees .stalled_all

	expect_status 1 "${doctor[@]}"
	expect_finding warning budget '^recv_memory is .* limit 256KiB' recv_budget_kb
	expect_json "$output" '(.steps | map(select(.step == "stall")) | length == 10) and
		(.steps[-1] | .step == "more" and (.detail | test("^[23] findings")))'
	expect_status 1 "${doctor[@]}" -W "$RDSIB_TIME_SCALE" "$RDSIB_PEER"
	expect_finding broken budget 'short of receive memory'
	expect_status 1 peer "${doctor[@]}" "$RDSIB_LOCAL"
	expect_finding broken peer_budget "$RDSIB_LOCAL has stalled every port"
}

port_past_its_quota() {
	start_afresh
	set_sysctl recv_budget_kb 256
	set_sysctl recv_high_water 1
	background_ready rds-hold sockets "$RDSIB_LOCAL" 4000 1
	background_ready rds-hold stall "$RDSIB_LOCAL" "$RDSIB_LOCAL" 4000
	expect_status 1 "${doctor[@]}"
	expect_finding broken stall 'only 4.0KiB unread: the node is short' recv_budget_kb
}

spent_receive_share() {
	local port

	start_afresh
	set_sysctl recv_budget_kb 256
	background_ready setpriv --reuid 65534 rds-hold sockets "$RDSIB_LOCAL" 4000 6
	for port in {4000..4004}; do
		background_ready rds-hold stall "$RDSIB_LOCAL" "$RDSIB_LOCAL" "$port"
	done
	expect_status 1 "${doctor[@]}"
	expect_finding broken stall ':4000 .*rds-hold.* does not read it'
	expect_finding broken stall ':4005 .*only 0B unread: its user.* share' memory.max
}

spent_send_share() {
	local before

	start_afresh
	set_sysctl send_budget_kb 256
	peer rdsctl allow add 192.0.2.0/24
	defer peer rdsctl allow del 192.0.2.0/24
	before=$(counter send_refused_share)
	background rds-hold stall "$RDSIB_LOCAL" "$RDSIB_PEER" 4000
	wait_for 10 counter_reaches send_refused_share $((before + 1))
	expect_status 0 "${doctor[@]}"
	expect_finding warning budget '^send_memory is .* limit 256KiB' 'SEND-Q.*send_budget_kb'
	expect_finding warning budget '^send_refused_share rose'
}

spent_memlock_limit() {
	local limited=(prlimit --memlock=$((1024 * 1024)) setpriv --bounding-set -ipc_lock)

	background_ready prlimit --memlock=4096 rds-strain pin "$RDSIB_LOCAL" 1024
	background_ready "${limited[@]}" rds-strain pin "$RDSIB_LOCAL" 512
	expect_status 0 "${doctor[@]}" -i 0.1
	expect_no_finding memlock
	background_ready "${limited[@]}" rds-strain pin "$RDSIB_LOCAL" 512
	set_sysctl max_regions 3
	expect_status 0 "${doctor[@]}" -i 0.1
	expect_finding warning memlock "pinned 1.0MiB, and rds-strain.$!. may pin 1.0MiB" ulimit
	expect_finding warning budget '^regions is 3, and its limit 3' max_regions
}

# A ping that goes unanswered is cancelled.
rising_drops_and_waiting_messages() {
	local before

	start_afresh
	peer rdsctl allow add 192.0.2.0/24
	defer peer rdsctl allow del 192.0.2.0/24
	before=$(counter drop_cancelled)
	background_ready rds-strain flood "$RDSIB_LOCAL" 4000 "$RDSIB_PEER"
	background rdsctl ping -i 0 -W 50ms "$RDSIB_PEER" >/dev/null
	wait_for 10 counter_reaches drop_cancelled $((before + 10))
	wait_for 10 sh -c 'rdsctl session show | grep -q "allow list"'
	expect_status 0 "${doctor[@]}"
	expect_finding warning drops '^drop_cancelled rose by [0-9]+ in .*: Messages withdrawn'
	expect_finding warning session "^16KiB wait for a link to $RDSIB_PEER.*allow list" \
		"rdsctl doctor $RDSIB_PEER"
	expect_no_finding traffic
	stop $!
	expect_status 0 "${doctor[@]}"
	expect_no_finding drops
}

set_ceiling() {
	defer sysctl -q "net.core.$1=$(sysctl -n "net.core.$1")"
	sysctl -q "net.core.$1=$2"
}

low_buffer_ceilings() {
	set_ceiling wmem_max 212992
	set_ceiling rmem_max 524288
	expect_status 0 "${doctor[@]}" -i 0.1
	expect_finding warning buffers 'SO_SNDBUF would shrink it, from 512KiB to the 208KiB' \
		'net.core.wmem_max=16777216'
	[[ $output != *SO_RCVBUF* ]]
	set_ceiling wmem_max 16777216
	set_ceiling rmem_max 212992
	expect_status 0 "${doctor[@]}" -i 0.1
	expect_finding warning buffers SO_RCVBUF net.core.rmem_max
	[[ $output != *SO_SNDBUF* ]]
}

run_cases stopped_receiver another_ports_stall_only_warns slow_receiver_is_not_broken \
	dead_receiver bound_port spent_receive_budget port_past_its_quota spent_receive_share \
	spent_send_share spent_memlock_limit rising_drops_and_waiting_messages low_buffer_ceilings
