#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each packet of the handshake is lost once, and the link comes up all the same.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

# Offsets count from the IPv4 header: the opcode of RoCE, and the attribute of a CM datagram.
cm='u8 0x64 0xff at 28 match u16'
declare -A packets=(
	[request]="$cm 0x10 0xffff at 64"
	[reply]="$cm 0x13 0xffff at 64"
	[ready_to_use]="$cm 0x14 0xffff at 64"
	[send]='u8 0x04 0xff at 28'
	[ack]='u8 0x11 0xff at 28'
)

# lose KIND N: the Nth to arrive here. The policer lets one packet through to the drop.
lose() {
	defer tc filter del dev eth1 ingress
	defer end_sessions
	tc -batch - <<-EOF
		filter add dev eth1 ingress protocol ip u32 \
			match ip dport 4791 0xffff match ${packets[$1]} \
			action pass random determ pipe $2 \
			action police rate 120bit burst 3000 overhead 2000 mtu 9000 \
				conform-exceed pass/pipe \
			action drop
	EOF
}

# loses requester|acceptor KIND N. The first two SENDs are HELLO and READY.
loses() {
	local pinger=here target=$RDSIB_PEER arrivals=rx_messages

	[[ $1 == requester ]] || pinger=peer target=$RDSIB_LOCAL arrivals=rx_pings
	only_in_guests
	end_sessions
	mark here
	lose "$2" "$3"
	$pinger rdsctl ping -c 3 -i 0 -W "$patience" "$target" >/dev/null
	expect_match "$(tc -s filter show dev eth1 ingress)" 'action drop.*dropped 1,'
	expect_equal "$(rise here "$arrivals")" 3
	risen 1 here links_up
}

run_cases "loses acceptor "{request,ready_to_use,send}" "{1,2} "loses acceptor ack 1" \
	"loses requester "{reply,send}" "{1,2} "loses requester ack 1"
