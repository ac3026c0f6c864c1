#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdsctl doctor against opensm, on a fabric that ibsim simulates.
# The cases share the fabric, and go in order.
# shellcheck disable=SC2317 # the cases are called by name
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# ibsim numbers ports in the order of the description.
near_gid=fe80::10:3 far_gid=fe80::10:5 outsider_gid=fe80::10:7 absent_gid=fe80::10:99

describe_fabric() {
	local host port=0

	for host in manager near far outsider; do
		printf 'Hca 1 "%s"\n[1] "switch"[%d]\n\n' "$host" $((++port))
	done >fabric
	printf 'Switch 8 "switch"\n' >>fabric
	printf '[%d] "%s"[1]\n' 1 manager 2 near 3 far 4 outsider >>fabric

	# Values that are no defaults, so that a misread field shows.
	printf '0x0000000000100005 0x002a 0x002a\n\n' >guid2lid
	cat >partitions <<-EOF
		Default=0x7fff : ALL=limited, SELF=full ;
		Cluster=0x0123 : 0x100003=full, 0x100005=full ;
	EOF
	cat >qos <<-EOF
		qos-levels
		qos-level
		name: DEFAULT
		sl: 5
		mtu-limit: 3
		rate-limit: 5
		end-qos-level
		end-qos-levels
	EOF
}

on_near() {
	SIM_HOST=near timeout $((60 * RDSIB_TIME_SCALE)) ibsim-run rdsctl "$@"
}

# One thread (-d 1) answers in order. That matters: ibsim's library deadlocks a
# program that is sent a datagram as it exits.
start_manager() {
	SIM_HOST=manager OSM_CACHE_DIR=$PWD OSM_TMP_DIR=$PWD ibsim-run \
		opensm -F /dev/null -f opensm.log -P partitions -Q -Y qos -d 1 -d 2 &>opensm.out &
	echo $! >manager.pid
	wait_for 30 grep -qs 'SUBNET UP' opensm.log
}

signal_manager() {
	kill "-$1" "$(<manager.pid)"
}

stop_fabric() {
	[[ ! -e manager.pid ]] || signal_manager KILL
	stop "$simulator"
	rm -rf "$work"
}

queries_reach() {
	(($(queries_sent) >= $1))
}

queries_sent() {
	grep -c 'packet (attr 0x35 .* reached host manager' ibsim.log || true
}

port_waits_for_a_manager() {
	expect_status 1 on_near doctor gid "$far_gid"
	expect_match "$output" 'ibsim0/1 is linked, but no subnet manager.*cure: +start a subnet'
}

path_is_printed() {
	start_manager
	expect_status 0 on_near doctor gid "$far_gid"
	expect_match "$output" "ibsim0/1 is active: InfiniBand, 10 Gb/s, LID [0-9]+, GID $near_gid"
	expect_match "$output" "$far_gid: LID 42, SL 5, MTU 1024, rate 5 Gb/s, partition 0x8123"
	expect_status 0 on_near -j doctor gid "$far_gid" port ibsim0/1
	expect_json "$output" '.healthy and (.steps[-1].path | del(.queries)) ==
		{lid: 42, sl: 5, mtu: 1024, rate_mbps: 5000, partition: 33059}'
}

no_path() {
	expect_status 1 on_near doctor gid "$1"
	expect_match "$output" "broken +subnet +.* knows no path from ibsim0/1 to $1"
}

unknown_port() {
	expect_status 1 on_near doctor gid "$far_gid" port ibsim0/2
	expect_match "$output" 'there is no InfiniBand port ibsim0/2'
}

# Mounts give our interface the link addresses that IPoIB would have on the simulated port, in
# partition $1. The neighbour's is still Ethernet's, so the doctor falls back on our own GID.
pose_as_ipoib() {
	local name

	only_in_guests
	echo 80:00:02:08:fe:80:00:00:00:00:00:00:00:00:00:00:00:10:00:03 >address
	echo "00:ff:ff:ff:ff:12:40:1b:$1:00:00:00:00:00:00:ff:ff:ff:ff" >broadcast
	for name in address broadcast; do
		mount --bind "$name" "/sys/class/net/$RDSIB_DEV/$name"
		defer umount "/sys/class/net/$RDSIB_DEV/$name"
	done
}

path_is_a_step_to_a_peer() {
	pose_as_ipoib 81:23
	expect_status 0 on_near doctor -W $((10 * RDSIB_TIME_SCALE)) "$RDSIB_PEER"
	expect_match "$output" "belongs to ibsim0/1.*not told its GID.*path to $near_gid.*answered"
}

path_of_another_partition_will_not_do() {
	pose_as_ipoib 84:56
	expect_status 1 on_near doctor -W $((10 * RDSIB_TIME_SCALE)) "$RDSIB_PEER"
	expect_match "$output" "broken +subnet +.* knows no path from ibsim0/1 to $near_gid"
}

# The manager then holds four queries, which it answers with "no path" on waking.
silent_manager_is_asked_four_times() {
	local before

	before=$(queries_sent)
	signal_manager STOP
	expect_status 1 on_near doctor gid "$absent_gid"
	expect_match "$output" 'no subnet manager answers ibsim0/1'
	expect_equal $(($(queries_sent) - before)) 4
}

stale_answers_are_passed_over() {
	local before

	before=$(queries_sent)
	on_near doctor gid "$far_gid" >late &
	wait_for 10 queries_reach $((before + 1))
	signal_manager CONT
	wait $! || fail "$(<late)"
	expect_match "$(<late)" 'LID 42'
}

work=$(mktemp -d)
cd "$work" || exit
export IBSIM_SOCKNAME=rdsib-test-$$
describe_fabric
stdbuf -oL ibsim -s -n -v fabric &>ibsim.log &
simulator=$!
trap stop_fabric EXIT
wait_for 30 grep -qs 'simulator ready' ibsim.log

run_cases port_waits_for_a_manager path_is_printed "no_path $absent_gid" "no_path $outsider_gid" \
	unknown_port path_is_a_step_to_a_peer path_of_another_partition_will_not_do \
	silent_manager_is_asked_four_times stale_answers_are_passed_over
