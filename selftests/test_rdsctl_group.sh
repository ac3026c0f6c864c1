#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdsctl group show, and the joins and leaves in rdsctl monitor.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

group=239.77.0.1
group6=ff05::77

# Arguments: ADDRESS GROUP GROUP_PORT FIRST_PORT COUNT. Each hundred sockets join the next group
# port. At SIGUSR1 the first leaves, the second is closed, and the process ends with the rest open.
members=$(
	cat <<-'EOF'
		import ctypes, os, signal, socket, struct, sys
		RDSIB_JOIN, RDSIB_LEAVE = 0x1b01, 0x1b02
		def name(host, port):
		    family = socket.AF_INET6 if ":" in host else socket.AF_INET
		    flow = bytes(4 if ":" in host else 0)
		    return (struct.pack("=H", family) + struct.pack("!H", port) + flow +
		            socket.inet_pton(family, host)).ljust(28, b"\0")
		address, group, (group_port, first, count) = *sys.argv[1:3], map(int, sys.argv[3:])
		libc = ctypes.CDLL(None)
		socks = [socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) for _ in range(count)]
		for index, sock in enumerate(socks):
		    # Python's own bind takes no IPv6 address for this family.
		    assert libc.bind(sock.fileno(), name(address, first + index), 28) == 0
		    sock.setsockopt(socket.SOL_RDS, RDSIB_JOIN, name(group, group_port + index // 100))
		signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
		print("ready", flush=True)
		signal.sigwait([signal.SIGUSR1])
		socks[0].setsockopt(socket.SOL_RDS, RDSIB_LEAVE, b"")
		socks[1].close()
		os._exit(0)
	EOF
)

join_here() {
	background_ready /usr/bin/python3 -Sc "$members" "$@"
}

join_at_peer() {
	background_ready peer exec /usr/bin/python3 -Sc "${members@Q}" "$@"
}

connect() {
	rdsctl ping -c 1 -W $((10 * RDSIB_TIME_SCALE)) "$@" >/dev/null
}

start_afresh() {
	forget_sessions
	defer forget_sessions
}

# shown CONDITION: of what "group show" prints, for wait_for.
shown() {
	[[ $(rdsctl -j group show | jq "$1") == true ]]
}

# expect_ports PORTS WORD...: the command lists the members with these ports, in this order.
expect_ports() {
	expect_equal "$(rdsctl -j "${@:2}" | jq -c 'map(.port)')" "[$1]"
}

table() {
	rdsctl group show | sed -E 's/ +$//; s/  +/|/g'
}

# A monitor's socket has its pid as address, and joins group 16 last.
subscribed() {
	grep -qE "^\S+ +16 +$1 +[0-9a-f]{4}[89a-f]" /proc/net/netlink
}

# start_monitor VARIABLE ARGUMENT...: the variable gets the name of its log.
start_monitor() {
	printf -v "$1" %s "$(mktemp)"
	defer rm "${!1}"
	background rdsctl monitor "${@:2}" &>"${!1}"
	wait_for 10 subscribed $!
}

bad_usage() {
	expect_status 2 rdsctl group show 127.0.0.1
	expect_match "$output" 'GROUP must be a multicast address.*Usage: rdsctl group show'
	expect_status 2 rdsctl group show member
	expect_match "$output" 'ADDR is missing'
	expect_status 2 rdsctl group show "$group" "$group6"
	expect_match "$output" "\"$group6\" is not expected"
}

own_members_and_filters() {
	start_afresh
	expect_equal "$(rdsctl -j group show)" '[]'
	join_here "$RDSIB_LOCAL6" "$group6" 7000 5000 1
	join_here 127.0.0.1 "$group" 7001 4500 1
	join_here "$RDSIB_LOCAL" "$group" 7000 999 2
	expect_equal "$(table)" "GROUP|MEMBER|SEEN FROM
$group:7000|$RDSIB_LOCAL:999|local
$group:7000|$RDSIB_LOCAL:1000|local
$group:7001|127.0.0.1:4500|local
[$group6]:7000|[$RDSIB_LOCAL6]:5000|local"
	expect_json "$(rdsctl -j group show "$group6")" ". == [{ group: \"$group6\",
		group_port: 7000, address: \"$RDSIB_LOCAL6\", port: 5000, session: [] }]"

	expect_ports 999,1000,4500 group "$group"
	expect_ports 4500 gr ls "$group:7001"
	expect_ports 5000 g sh "[$group6]:7000"
	expect_ports 1000 group show m "$RDSIB_LOCAL:1000"
	expect_ports 999,1000 group show "$group" member "$RDSIB_DEV"
	expect_ports '' group show "$group:7001" member "$RDSIB_LOCAL"

	# shellcheck source=tools/rdsctl/rdsctl.bash
	. "$data_dir/rdsctl.bash"
	COMP_WORDS=(rdsctl gr show 23) COMP_CWORD=3 && _rdsctl rdsctl 23 show
	expect_equal "${COMPREPLY[*]}" "$group"
	COMP_WORDS=(rdsctl group show member 127) COMP_CWORD=4 && _rdsctl rdsctl 127 member
	expect_equal "${COMPREPLY[*]}" 127.0.0.1
}

one_row_for_several_sessions() {
	start_afresh
	join_at_peer "$RDSIB_PEER" "$group" 7000 4000 1
	connect -Q 8 "$RDSIB_PEER"
	connect "$RDSIB_PEER"
	wait_for 10 shown 'map(.session | length) == [2]'
	expect_equal "$(table | tail -n +2)" \
		"$group:7000|$RDSIB_PEER:4000|$RDSIB_LOCAL tos 0, $RDSIB_LOCAL tos 8"
	expect_json "$(rdsctl -j group show)" ". == [{ group: \"$group\", group_port: 7000,
		address: \"$RDSIB_PEER\", port: 4000, session: [{ local: \"$RDSIB_LOCAL\", tos: 0 },
		{ local: \"$RDSIB_LOCAL\", tos: 8 }] }]"
}

# Either half of the dump is longer than one netlink batch, and is cut within a group.
many_members() {
	start_afresh
	join_here "$RDSIB_LOCAL" "$group" 7000 4000 600
	join_at_peer "$RDSIB_PEER" "$group" 7000 4000 600
	connect "$RDSIB_PEER"
	wait_for 20 shown 'length >= 1200'
	expect_json "$(rdsctl -j group show)" 'group_by(.address) | map(map(.port)) ==
		[[range(4000; 4600)], [range(4000; 4600)]]'
	shown 'all(.group_port == 7000 + ((.port - 4000) / 100 | floor)) and
		(map(.session | length) | add) == 600'
}

monitor_tells_why_members_leave() {
	local all one_group one_member

	start_afresh
	start_monitor all -j
	start_monitor one_group "$group:7001"
	start_monitor one_member "$RDSIB_LOCAL:4001"
	join_here "$RDSIB_LOCAL" "$group" 7000 4000 3
	kill -USR1 $!
	wait_for 10 grep -q exited "$all"
	expect_json "$(jq -s 'map(select(.group))' "$all")" "map([.notice, .port, .reason]) == [
		[\"join\", 4000, null], [\"join\", 4001, null], [\"join\", 4002, null],
		[\"leave\", 4000, \"left\"], [\"leave\", 4001, \"closed\"],
		[\"leave\", 4002, \"exited\"]] and all(.time and .local == null and
		[.group, .group_port, .address] == [\"$group\", 7000, \"$RDSIB_LOCAL\"])"

	wait_for 10 grep -q leave "$one_member"
	expect_equal "$(grep ' group ' "$one_member" | cut -d ' ' -f 3-)" \
		"group $group:7000  join $RDSIB_LOCAL:4001
group $group:7000  leave $RDSIB_LOCAL:4001: closed"
	join_here "$RDSIB_LOCAL" "$group" 7001 4100 1
	wait_for 10 grep -q 4100 "$one_group"
	expect_equal "$(cut -d ' ' -f 3- "$one_group")" "group $group:7001  join $RDSIB_LOCAL:4100"
}

monitor_follows_other_nodes() {
	local log member="$RDSIB_PEER:4000 (seen from $RDSIB_LOCAL tos 0)"

	start_afresh
	start_monitor log "$RDSIB_PEER"
	connect "$RDSIB_PEER"
	join_at_peer "$RDSIB_PEER" "$group" 7000 4000 1
	wait_for 10 grep -qF "group $group:7000  join $member" "$log"
	stop $!
	wait_for 10 grep -qF "group $group:7000  leave $member: exited" "$log"
	expect_match "$(<"$log")" "$RDSIB_LOCAL -> $RDSIB_PEER tos 0  state up"
	expect_equal "$(rdsctl -j group show)" '[]'
}

run_cases bad_usage own_members_and_filters one_row_for_several_sessions many_members \
	monitor_tells_why_members_leave monitor_follows_other_nodes
