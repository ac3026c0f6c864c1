#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Breaks each step of the chain in turn, and expects rdsctl doctor to name it.
# test_subnet.sh has the steps of InfiniBand, and test_doctor_traffic.sh those past the ping.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

patience=$((10 * RDSIB_TIME_SCALE))

# expect_broken STEP DETAIL CURE [ARGUMENT...]
expect_broken() {
	expect_status 1 rdsctl doctor -W "$patience" "${@:4}"
	expect_match "$output" "(^|"$'\n'")broken +$1 +[^"$'\n'"]*$2.*cure: .*$3"
}

# expect_healthy STEPS [ARGUMENT...]: the kernel's default ceilings draw the only warnings.
expect_healthy() {
	expect_status 0 rdsctl -j doctor -W "$patience" "${@:2}"
	expect_json "$output" ".healthy and (.steps | map(select(.step != \"buffers\")) |
		all(.status == \"ok\") and (map(.step) | join(\" \") | test(\"^$1\$\")))"
}

start_afresh() {
	forget_sessions
	defer forget_sessions
}

unload() {
	only_in_guests
	start_afresh
	${1-} modprobe -r rdsib
	defer ${1:+"$1"} guest-load
}

# drop_at_peer U32_MATCH...
drop_at_peer() {
	only_in_guests
	forget_sessions
	defer forget_sessions
	defer peer tc filter del dev "$RDSIB_DEV" ingress
	peer tc filter add dev "$RDSIB_DEV" ingress protocol ip u32 match "$@" action drop
}

# On 6.12 a soft-RoCE device does not survive its interface going down.
take_port_down() {
	only_in_guests
	defer guest-port "$1"
	defer rdma link del "$provider$1"
	ip link set "eth$1" down
}

healthy_node() {
	expect_healthy 'module( port)+( address)+ listener traffic'
	expect_match "$output" "$RDSIB_LOCAL on $RDSIB_DEV belongs to"
	[[ $output != *'127.0.0.1'* ]]
}

healthy_peer() {
	expect_healthy 'module( port)+ route address mtu listener allow peer ping traffic' "$1"
}

healthy_loopback() {
	expect_healthy 'module( port)+ route address listener ping traffic' 127.0.0.1
}

module_missing() {
	unload
	expect_broken module 'rdsib is not loaded' 'modprobe rdsib' "$RDSIB_PEER"
	expect_status 3 rdsctl ping -c 1 "$RDSIB_PEER"
	expect_equal "$output" 'rdsctl: rdsib is not loaded: run modprobe rdsib'
}

linux_rds_loaded() {
	unload
	modprobe rds
	defer modprobe -r rds
	expect_broken clash "Linux's rds module holds AF_RDS" 'modprobe -r .*rds'
	expect_status 3 rdsctl stats
	expect_match "$output" "Linux's rds module holds AF_RDS"
}

no_device() {
	only_in_guests
	start_afresh
	defer guest-port 1 2
	rdma link del "${provider}1"
	rdma link del "${provider}2"
	expect_broken device 'no RDMA device' 'rdma link add' "$RDSIB_PEER"
}

ports_down() {
	start_afresh
	take_port_down 2
	expect_status 0 rdsctl doctor
	expect_match "$output" "warning +port +${provider}2/1 is down"
	expect_broken port "${provider}2/1 is down" cable "$RDSIB_PEER" local "$RDSIB_LOCAL2"
	take_port_down 1
	expect_broken port 'no RDMA port is active' cable "$RDSIB_PEER"
}

no_address() {
	expect_status 1 unshare -n rdsctl -j doctor
	expect_json "$output" '(.healthy | not) and (.steps[-1] |
		.step == "address" and .status == "broken" and (.cure | test("ip address add")))'
}

address_without_device() {
	expect_broken address 'has no RDMA device' 'RDMA network' "$RDSIB_PEER_MGMT"
	expect_broken address 'not an address of this node' 'rdsctl doctor' \
		"$RDSIB_PEER" local "$RDSIB_PEER"
}

no_route() {
	ip route add unreachable "$RDSIB_PEER2"
	defer ip route del unreachable "$RDSIB_PEER2"
	expect_broken route "no route to $RDSIB_PEER2" 'ip route add' "$RDSIB_PEER2"
}

no_neighbour() {
	only_in_guests
	start_afresh
	expect_broken neighbour 'does not resolve' 'peer is up' \
		-W $((5 * RDSIB_TIME_SCALE)) "${RDSIB_PEER%.*}.250"
	expect_match "$output" 'warning +mtu +not tried'
}

# The match is on the IP header's length: 4096 or more.
large_packets_lost() {
	drop_at_peer u16 0x1000 0xf000 at 2
	expect_broken mtu 'not those of 4096 bytes' 'one MTU' "$RDSIB_PEER"
}

no_local_listener() {
	only_in_guests
	ip netns add doctor
	defer ip netns del doctor
	ip link add doctor0 link "$RDSIB_DEV" netns doctor type macvlan
	defer ip -n doctor link del doctor0
	ip -n doctor -batch - <<-EOF
		address add ${RDSIB_LOCAL%.*}.251/16 dev doctor0
		link set doctor0 up
	EOF
	wait_for 10 grep -qsx doctor0 /sys/class/infiniband/rxe1/ports/1/gid_attrs/ndevs/{1..9}
	expect_status 1 ip netns exec doctor rdsctl doctor
	expect_match "$output" 'broken +listener +this node does not listen.*bind an RDS socket'
}

local_allow_list() {
	start_afresh
	rdsctl allow add "${RDSIB_PEER2%.*}.0/24"
	defer rdsctl allow del "${RDSIB_PEER2%.*}.0/24"
	expect_broken allow "refuses $RDSIB_PEER" "rdsctl allow add $RDSIB_PEER" "$RDSIB_PEER"
	healthy_peer "$RDSIB_PEER2"
}

peer_allow_list() {
	start_afresh
	peer rdsctl allow add 192.0.2.0/24
	defer peer rdsctl allow del 192.0.2.0/24
	expect_broken peer_allow "allow list refuses" 'on the peer, rdsctl allow add' "$RDSIB_PEER"
}

no_peer_listener() {
	unload peer
	expect_broken peer_listener 'nothing listens' 'modprobe rdsib on the peer' "$RDSIB_PEER"
}

peer_version() {
	unload peer
	background_ready peer rds-other-version "$RDSIB_PEER"
	expect_broken peer_version 'another protocol version' 'same release' "$RDSIB_PEER"
	stop $!
	wait_for 10 peer '! rdma resource show cm_id | grep -q LISTEN'
}

peer_limit() {
	start_afresh
	set_sysctl max_sessions 1 peer
	rdsctl ping -c 1 -W "$patience" "$RDSIB_PEER2" >/dev/null
	expect_broken peer_limit 'at a limit' max_sessions \
		-W $((2 * RDSIB_TIME_SCALE)) "$RDSIB_PEER"
}

local_limit() {
	start_afresh
	set_sysctl max_sessions 1
	rdsctl ping -c 1 -W "$patience" "$RDSIB_PEER2" >/dev/null
	expect_broken ping 'too many sessions' max_sessions "$RDSIB_PEER"
}

roce_blocked() {
	drop_at_peer ip dport 4791 0xffff
	expect_broken ping 'no answer to the connection request' 'UDP port 4791' \
		-W $((3 * RDSIB_TIME_SCALE)) "$RDSIB_PEER"
}

no_infiniband() {
	only_in_guests
	expect_broken subnet 'no InfiniBand port' RoCE gid fe80::1
}

# The debug kernel is built without Linux's rds.
[[ ${RDSIB_KERNEL-} == debug ]] || clash=linux_rds_loaded

run_cases healthy_node "healthy_peer $RDSIB_PEER" "healthy_peer $RDSIB_PEER6" healthy_loopback \
	module_missing ${clash:+"$clash"} no_device ports_down no_address address_without_device \
	no_route no_neighbour large_packets_lost no_local_listener local_allow_list \
	peer_allow_list no_peer_listener peer_version peer_limit local_limit roce_blocked \
	no_infiniband
