#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A port goes down and comes back, and its RDMA device can still connect.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

down_ms=3000

# connects [PING_OPTION...] ADDRESS
connects() {
	expect_status 0 rdsctl ping -c 1 -W $((10 * RDSIB_TIME_SCALE)) "$@"
}

# Later soft-RoCE stops all its queue pairs itself when a port goes down, whoever uses them.
# A port that nothing uses shows whether this one does.
driver_survives() {
	local state

	[[ $provider == rxe ]] || return 0
	ip link set eth2 down
	guest-port 2
	state=$(rdma resource show qp link rxe2 type GSI)
	renew_device here 2
	expect_match "$state" 'state (RTS|ERR)'
	[[ $state == *'state RTS'* ]]
}

# port_returns NODE [ipv6]: the stream goes from here to the peer. With "ipv6" there is also an
# idle session, whose address the port loses as it goes down.
port_returns() {
	local sender receiver gap survives=

	begin_case
	! driver_survives || survives=1
	# Only so that a failure here does not fail every later test.
	defer renew_device "$1" 1
	[[ -z ${2-} ]] || connects "$RDSIB_PEER6"
	start_end peer receive
	receiver=$end
	start_end here send --pause 5
	sender=$end
	await 20 risen 20 peer rx_messages

	$1 "ip link set eth1 down && sleep ${down_ms}e-3 && ip link set eth1 up"
	[[ $survives ]] || renew_device "$1" 1
	await 10 counter_reaches rx_messages $(($(counter rx_messages peer) + 20)) peer
	signal_end "$sender" TERM
	wait "${sender#*:}"
	wait "${receiver#*:}"
	expect_equal "$(figure "$receiver" received bytes)" "$(figure "$sender" sent bytes)"
	expect_no_harm
	gap=$(figure "$receiver" received longest_gap_ms)
	((gap > down_ms / 2))
	if [[ $survives ]]; then
		measured port_down $((gap - down_ms))
	else
		diag 'soft-RoCE stops itself with its port, so the device was made again'
	fi

	# The old link may have lasted, so ask for a new one.
	$1 guest-port 1
	mark here
	connects -Q 8 "$RDSIB_PEER"
	risen 1 here links_up
	[[ -z ${2-} ]] || connects "$RDSIB_PEER6"
}

run_cases "port_returns peer" "port_returns here" "port_returns peer ipv6"
