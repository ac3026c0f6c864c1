#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The module, a device or a namespace goes away in the midst of connects and traffic.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

expect_adapter_free() {
	local kind

	for kind in qp cq pd mr cm_id; do
		[[ $(rdma resource show "$kind") != *rdsib* ]] || fail "a $kind is left"
	done
}

# leave_orphan FROM TO [PREFIX]: a message, for an unused port, that outlives its socket.
leave_orphan() {
	local before

	before=$(counter tx_messages "${3-}")
	# shellcheck disable=SC2086 # several words, or none
	background ${3-} rds-example-send "$1" "$2" 4999 orphan
	wait_for 10 counter_reaches tx_messages $((before + 1)) "${3-}"
	stop $!
	(($(counter orphan_memory) > 0))
}

# One session has a link with a frame in flight, and the other is connecting.
fall_silent() {
	local ping=(rdsctl ping -c 1 -Q 8)

	begin_case
	expect_status 0 "${ping[@]}" -W "$patience" "$RDSIB_PEER"
	cut_port 1
	expect_status 1 "${ping[@]}" -W 0.05 "$RDSIB_PEER"
	leave_orphan "$RDSIB_LOCAL" "$RDSIB_PEER"
	await 20 risen 2 here connect_attempts
	expect_match "$(rdma resource show cm_id)" rdsib
}

unload_with_silent_peer() {
	fall_silent
	start_clock
	unload here
	measured unload "$(elapsed_ms)"
	expect_adapter_free
	mend_port 1
	guest-load
	answered
}

device_leaves_with_silent_peer() {
	fall_silent
	start_clock
	delete_device here 1
	measured device_delete "$(elapsed_ms)"
	mend_port 1
	add_device here 1
	answered
	await 20 risen 1 peer drop_no_port
	expect_equal "$(rise peer drop_no_port)" 1
}

# The peer pings on three sessions, and keeps breaking their links. No socket is open here.
start_churn() {
	background peer "for tos in 0 8 16; do
			rdsctl ping -i 0 -W 0.2 -Q \$tos $RDSIB_LOCAL >/dev/null &
		done
		while rdsctl session reset; do sleep 0.1; done"
}

churn_goes_on() {
	mark here
	await 20 risen 3 here links_up
	await 20 risen 3 here rx_pings
}

unload_under_churn() {
	begin_case
	start_churn
	for _ in 1 2 3; do
		churn_goes_on
		unload here
		guest-load
	done
	churn_goes_on
}

device_leaves_under_churn() {
	begin_case
	start_churn
	for _ in 1 2 3; do
		churn_goes_on
		delete_device here 1
		add_device here 1
	done
	churn_goes_on
}

no_orphans() {
	(($(counter orphan_memory) == 0))
}

is_gone() {
	[[ ! -e $1 ]]
}

# Through a macvlan, a namespace has an address on soft-RoCE, where nobody answers it.
namespace_goes_while_connecting() {
	local inside="ip netns exec rdstest"

	begin_case
	defer renew_device here 2
	ip -batch - <<-EOF
		netns add rdstest
		link add link eth2 name inner netns rdstest type macvlan
		link add witness type veth peer name witness netns rdstest
	EOF
	defer here '[[ ! -e /run/netns/rdstest ]] || ip netns del rdstest'
	ip -n rdstest -batch - <<-EOF
		address add 10.78.1.1/16 dev inner
		link set inner up
		neighbour add 10.78.1.2 lladdr 52:54:00:00:02:fe dev inner
	EOF
	wait_for 10 grep -qs 0a4e:0101 /sys/class/infiniband/rxe2/ports/1/gids/{1..9}
	leave_orphan 10.78.1.1 10.78.1.2 "$inside"
	leave_orphan 10.78.1.1 10.78.1.3 "$inside"
	wait_for 10 counter_reaches connect_attempts 2 "$inside"

	ip netns del rdstest
	wait_for 20 is_gone /sys/class/net/witness
	wait_for 10 no_orphans
	answered
}

run_cases unload_with_silent_peer device_leaves_with_silent_peer unload_under_churn \
	device_leaves_under_churn namespace_goes_while_connecting
