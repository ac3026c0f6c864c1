#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Loading the module: the allow list as a parameter, and loads that must fail.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

# The case loads the module as it likes, and a plain one takes its place at the end.
begin_unloaded() {
	begin_case
	unload here
	defer here '[[ ! -e /sys/module/rdsib ]] || rmmod rdsib'
}

# expect_list PREFIXES [WRAPPER...]
expect_list() {
	expect_equal "$("${@:2}" rdsctl allow show | LC_ALL=C sort | xargs)" "$1"
}

list_is_in_every_namespace() {
	local list='10.77.0.0/16 10.78.0.2/32 fd77::/64'

	begin_unloaded
	ip netns add rdstest
	defer ip netns del rdstest
	guest-load allow=10.77.0.0/16,fd77::/64,10.78.0.2
	expect_list "$list"
	expect_list "$list" ip netns exec rdstest
	expect_list "$list" unshare --net

	rmmod rdsib
	guest-load allow=10.77.0.0/16 allow=fd77::/64,10.78.0.2
	expect_list "$list"
}

list_comes_before_the_listener() {
	begin_unloaded
	defer peer rdsctl session close force
	background peer rdsctl ping -i 0 -W 0.1 -I "$RDSIB_PEER2" "$RDSIB_LOCAL2" >/dev/null
	await 20 risen 1 peer fail_no_listener
	guest-load "allow=$RDSIB_PEER"
	await 10 counter_reaches reject_denied 1
	expect_equal "$(counter links_up) $(counter rx_pings)" '0 0'
	answered
}

# refuses CAUSE PARAMETER...
refuses() {
	stamp_log
	expect_status 1 modprobe rdsib "${@:2}"
	[[ ! -e /sys/module/rdsib ]]
	expect_match "$(new_log)" "rdsib: allow: .*$1"
}

bad_list_fails_the_load() {
	begin_unloaded
	refuses empty allow=
	refuses empty allow=10.77.0.0/16,,10.78.0.2
	refuses empty allow=10.77.0.0/16,
	refuses 'not an IPv4 or IPv6' allow=10.77.0.256
	refuses 'not an IPv4 or IPv6' allow=10.77.0.0/16 allow=fd77:::1
	refuses 'bad prefix length' allow=10.77.0.0/33
	refuses 'bad prefix length' allow=fd77::/129
	refuses 'bad prefix length' allow=10.77.0.0/
	refuses 'bits set' allow=10.77.0.1/16
	refuses 'bits set' allow=10.77.0.0/16,fd77::1/64
}

# modprobe takes EEXIST for success.
load_fails_beside_linux_rds() {
	begin_unloaded
	modprobe rds
	defer modprobe -r rds
	expect_status 1 modprobe rdsib
	expect_match "$output" 'Device or resource busy'
	[[ ! -e /sys/module/rdsib ]]
}

run_cases list_is_in_every_namespace list_comes_before_the_listener bad_list_fails_the_load \
	load_fails_beside_linux_rds
