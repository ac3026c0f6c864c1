#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Usage: soak.sh MINUTES [SEED]
# Random faults under checksummed streams, for guest 1. The seed decides the settings
# and the faults, though not where in the traffic they strike.
# shellcheck disable=SC2317 # the faults are called by name
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

if [[ ! $* =~ ^[1-9][0-9]*(\ [0-9]+)?$ ]]; then
	echo "usage: soak.sh MINUTES [SEED]" >&2
	exit 2
fi
deadline=$((SECONDS + 60 * $1))
seed=${2:-$SRANDOM}

# pick WORD...: sets $picked. A subshell would not follow the seed.
pick() {
	shift $((RANDOM % $#))
	picked=$1
}

# Each fault gets a node and a length in milliseconds, and is undone when it returns.

reset_links() {
	$1 rdsctl session reset >/dev/null
}

reset_again_and_again() {
	both 'for _ in 1 2 3 4 5; do rdsctl session reset >/dev/null; done'
}

close_in_order() {
	$1 rdsctl session close >/dev/null
}

cut_first_port() {
	cut_port 1
	pause "$2"
}

cut_one_way() {
	if [[ $1 == here ]]; then cut_port 1 egress; else cut_port 1 ingress; fi
	pause "$2"
}

cut_both_ports() {
	cut_port 1
	cut_port 2
	pause "$2"
}

lose_packets() {
	spoil_path
	pause "$2"
}

remove_device() {
	delete_device "$1" $((1 + ($2 % 3 == 0)))
	pause $(($2 / 4))
}

move_to_second_port() {
	move_addresses
	pause "$2"
}

stop_reading() {
	local ends index=0

	read -ra ends <<<"${streams[$2 % ${#streams[@]}]}"
	[[ $1 == here ]] || index=1
	signal_end "${ends[index]}" STOP
	defer signal_end "${ends[index]}" CONT
	pause $(($2 / 2))
	reset_links "$1"
}

# inject NODE MS INJECTOR PERCENT [SETUP]
inject() {
	local directory=/sys/kernel/debug/$3

	defer "$1" "echo 0 >$directory/probability"
	$1 "(cd $directory && ${5:-true} && echo 0 >verbose && echo -1 >times &&
		echo $4 >probability)"
	reset_links "$1"
	pause "$2"
}

# Atomic allocations below the module, but not below a send: a stream gives up at ENOMEM.
read -r send_offset send_size _ < <(nm -S /run/modules/lib/modules/*/rdsib.ko |
	grep ' rdsib_sendmsg$')
module_only="text=\$(</sys/module/rdsib/sections/.text) size=\$(</sys/module/rdsib/coresize) &&
	printf %#x \$text >require-start && printf %#x \$((text + size)) >require-end &&
	printf %#x \$((text + 0x$send_offset)) >reject-start &&
	printf %#x \$((text + 0x$send_offset + 0x$send_size)) >reject-end &&
	echo 32 >stacktrace-depth && echo 1 >ignore-gfp-wait"

fail_slab() {
	inject "$@" failslab 10 "$module_only"
}

fail_pages() {
	inject "$@" fail_page_alloc 50 "$module_only"
}

fail_adapter() {
	inject "$@" rdsib/fail_adapter 2
}

faults=(reset_links reset_again_and_again close_in_order cut_first_port cut_one_way
	cut_both_ports lose_packets remove_device move_to_second_port stop_reading)
[[ $RDSIB_KERNEL != debug ]] || faults+=(fail_slab fail_pages fail_adapter)

# revive NODE: an injected failure too can break the queue pair for connection requests.
revive() {
	local port

	for port in $($1 rdma resource show qp | sed -n 's/^link rxe\(.\).* GSI state ERR.*/\1/p'); do
		renew_device "$1" "$port"
	done
}

pick_settings() {
	local choice

	settings=()
	for choice in multipath:0,1 packet_size:4096,32768,65536 data_recv_buffers:2,32,128 \
		data_send_buffers:2,128 data_send_window:1,4,31 ctrl_recv_buffers:4,15; do
		IFS=, read -ra values <<<"${choice#*:}"
		pick "${values[@]}"
		settings+=("${choice%:*}=$picked")
	done
}

# Streams under one set of settings, and then one node reloads its module.
round() {
	local count fault left

	RANDOM=$1
	pick_settings
	diag "${settings[*]}"
	set_both "${settings[@]}"
	begin_case
	prepare_spoiling
	# Faster streams would leave an emulated debug kernel no time for the faults.
	start_stream --seed "$1" --sockets 4 --pause $((10 * RDSIB_TIME_SCALE))
	start_stream --port 4100 --tos 8 --sizes 270000 --pause $((800 * RDSIB_TIME_SCALE))
	# Each round has every fault once, in its own order.
	left=("${faults[@]}")
	for ((count = 0; ${#left[@]} && (!count || SECONDS < deadline); count++)); do
		pick "${!left[@]}"
		fault=${left[picked]}
		unset 'left[picked]'
		pick here peer
		# Some cuts outlast the peer's timeout.
		fault+=" $picked $((RANDOM % 4500))"
		diag "$SECONDS s: $fault"
		# shellcheck disable=SC2086 # a name and its arguments
		run_case $fault
		revive here
		revive peer
		flows
	done
	finish_streams
	diag "$count faults, $(rise here rx_messages) messages in, $(rise here links_up) links"
	pick here peer
	unload "$picked"
}

echo "TAP version 13"
diag "seed $seed"
for ((number = 1; SECONDS < deadline; number++)); do
	run_case round $((seed + number))
	# Not as a condition, where bash would ignore "set -e".
	# shellcheck disable=SC2181
	if (($?)); then
		both 'rdsctl session show -s; rdsctl socket show' | sed 's/^/# /'
		printf '%s\n' "not ok $number round, with SOAK_SEED=$seed" "1..$number"
		exit 1
	fi
	echo "ok $number round"
done
echo "1..$((number - 1))"
