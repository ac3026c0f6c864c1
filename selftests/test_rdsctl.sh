#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each command of rdsctl but doctor, and the example programs.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

top=$(realpath "$(dirname "$0")/..")
patience=$((10 * RDSIB_TIME_SCALE))

connect() {
	rdsctl ping -c 1 -W "$patience" "$@" >/dev/null
}

new_log() {
	log=$(mktemp)
	defer rm "$log"
}

# Makes the peer's port 4000 stall; stopping $reader then drains it.
stall_peer_port() {
	background_ready peer rds-hold sockets "$RDSIB_PEER" 4000 1
	reader=$!
	background_ready rds-hold stall "$RDSIB_LOCAL" "$RDSIB_PEER" 4000
}

# A monitor's socket has its pid as address, and joins group 16 last.
subscribed() {
	grep -qE "^\S+ +16 +$1 +[0-9a-f]{4}[89a-f]" /proc/net/netlink
}

start_monitor() {
	background rdsctl monitor "$@" &>"$log"
	wait_for 10 subscribed $!
}

version_and_help() {
	local command

	expect_equal "$(rdsctl --version)" "rdsctl $(</sys/module/rdsib/version)"
	expect_json "$(rdsctl -j -V)" ".version == \"$(</sys/module/rdsib/version)\""
	expect_match "$(rdsctl ping --help)" '-Q TOS +the type of service'
	for command in $(rdsctl --help | awk '/^  [a-z]/ { print $1 }'); do
		expect_match "$(<"$top/tools/rdsctl/rdsctl.8")" $'\n'"\.SS $command"
	done
}

bad_usage() {
	local words message

	while IFS='|' read -r words message; do
		# shellcheck disable=SC2086 # several words
		expect_status 2 rdsctl $words
		expect_match "$output" "$message"
	done <<-'EOF'
		|a command is needed
		sessions|there is no command "sessions"
		session rest|PEER must be an IPv4 or IPv6 address, not "rest"
		session show 10.1|not "10.1"
		session show tos 256|from 0 to 255.*Usage: rdsctl session show
		session show state asleep|there is no state "asleep"
		session reset force|not "force"
		session close local|ADDR is missing
		socket show port -- -1|from 0 to 65535
		stats no_such|there is no counter "no_such"
		stats -i nan|-i must be from 0.01
		ping -c|-c needs a value
		ping -x ::1|there is no option -x
		allow add 10.0.0.0/33|from 0 to 32
		doctor ::1 ::2|"::2" is not expected
	EOF
	expect_status 2 rdsctl $'\e[2J'
	expect_match "$output" '"\\x1b\[2J"'
}

full_disk() {
	expect_status 1 sh -c 'rdsctl stats >/dev/full'
	expect_match "$output" 'cannot write the output'
}

completion() {
	# shellcheck source=tools/rdsctl/rdsctl.bash
	. "$top/tools/rdsctl/rdsctl.bash"
	COMP_WORDS=(rdsctl mon) COMP_CWORD=1 && _rdsctl rdsctl mon rdsctl
	expect_equal "${COMPREPLY[*]}" monitor
	COMP_WORDS=(rdsctl -j stats rx_pi) COMP_CWORD=3 && _rdsctl rdsctl rx_pi stats
	expect_equal "${COMPREPLY[*]}" rx_pings
}

ping_is_answered() {
	local before

	before=$(counter rx_pings peer)
	expect_status 0 rdsctl ping -c 3 -i 0 -W "$patience" "$RDSIB_PEER"
	expect_match "$output" "answer from $RDSIB_PEER: seq=3 time=.*3 sent, 3 received, min/avg"
	expect_equal "$(counter rx_pings peer)" $((before + 3))
	expect_json "$(rdsctl -j ping -c 2 -i 0 -W "$patience" "$RDSIB_PEER6")" \
		".local == \"$RDSIB_LOCAL6\" and .received == 2 and .min_us > 0 and
		 [.min_us, .max_us] == (.rtt_us | sort)"
}

ping_ends_at_a_signal() {
	new_log
	background rdsctl ping -i 0.1 127.0.0.1 >"$log"
	wait_for 10 grep -q seq=2 "$log"
	kill $!
	wait $!
	expect_match "$(<"$log")" '[0-9]+ sent, [0-9]+ received'
}

ping_is_not_answered() {
	forget_sessions
	peer rdsctl allow add 192.0.2.0/24
	defer peer rdsctl allow del 192.0.2.0/24
	defer forget_sessions
	expect_status 1 rdsctl ping -c 1 -W $((2 * RDSIB_TIME_SCALE)) "$RDSIB_PEER"
	expect_match "$output" "seq=1 the peer's allow list refuses.*0 received; run rdsctl doctor"
	expect_status 1 rdsctl -j ping -c 2 -i 0 -W 0.1 "$RDSIB_PEER"
	expect_json "$output" '.sent == 2 and .rtt_us == [null, null] and .min_us == null'
	expect_status 1 rdsctl ping -c 1 "$RDSIB_PEER_MGMT"
	expect_match "$output" 'no RDMA device here has that address'
}

sessions_are_shown_and_filtered() {
	forget_sessions
	expect_equal "$(rdsctl -j session)" '[]'
	connect "$RDSIB_PEER"
	connect -Q 8 "$RDSIB_PEER"
	connect -I "$RDSIB_LOCAL2" "$RDSIB_PEER2"
	expect_match "$(rdsctl session show "$RDSIB_PEER" tos 8)" \
		"^LOCAL +PEER +TOS +STATE +PATH .*$RDSIB_LOCAL +$RDSIB_PEER +8 +up +\w+/[0-9] "
	expect_json "$(rdsctl -j session show state up)" 'length == 3 and all(
		.heard_ms >= 0 and .send_credits > 0 and .reconnects == 0 and .counter == null and
		.stalled_port == [] and .stalled_all == false and any(.path[]; .active))'
	expect_json "$(rdsctl -j session show "$RDSIB_PEER")" 'map(.tos) == [0, 8]'
	expect_json "$(rdsctl -j session show -s local "$RDSIB_LOCAL2")" \
		"map([.peer, .counter.tx_messages]) == [[\"$RDSIB_PEER2\", 1]]"
	expect_match "$(rdsctl -s session show tos 8)" 'tos 8.* tx_messages +1'
	expect_equal "$(rdsctl -j session show state waiting)" '[]'
}

reset_takes_the_matching_links() {
	forget_sessions
	connect "$RDSIB_PEER"
	connect -Q 8 "$RDSIB_PEER"
	expect_equal "$(rdsctl -j session reset "$RDSIB_PEER" tos 8)" '{"matched":1}'
	connect -Q 8 "$RDSIB_PEER"
	expect_json "$(rdsctl -j session show)" \
		'map(.reconnects) == [0, 1] and .[0].failure == null'
	expect_match "$(rdsctl session show tos 8)" 'reset by the administrator, [0-9.]+m?s ago'
	expect_equal "$(rdsctl -j session reset)" '{"matched":2}'
	expect_status 1 rdsctl session reset "$RDSIB_PEER" tos 9
	expect_match "$output" 'no session matches'
}

close_is_orderly() {
	local before

	forget_sessions
	connect "$RDSIB_PEER"
	before=$(counter sessions_closed)
	rdsctl session close "$RDSIB_PEER"
	wait_for 10 no_sessions
	wait_for 10 no_sessions peer
	expect_equal "$(counter sessions_closed)" $((before + 1))
}

stall_is_shown_at_both_ends() {
	stall_peer_port
	expect_json "$(rdsctl -j session show "$RDSIB_PEER" tos 0)" '.[0].stalled_port == [4000]'
	expect_match "$(rdsctl session show "$RDSIB_PEER" tos 0)" ' 4000 '
	expect_match "$(peer rdsctl socket show stalled)" \
		"$RDSIB_PEER:4000 +- +0 +[0-9]+KiB +[0-9]+KiB +16KiB .* yes +0 +rds-hold\[[0-9]+\]"
	expect_equal "$(rdsctl -j socket show stalled)" '[]'
}

sockets_are_filtered() {
	local first

	background_ready rds-hold sockets "$RDSIB_LOCAL" 4000 2
	first=$!
	background_ready rds-hold sockets "$RDSIB_LOCAL6" 4001 1
	expect_json "$(rdsctl -j socket show pid "$first")" "map(.local_port) == [4000, 4001] and
		all(.process == [{pid: $first, name: \"rds-hold\"}] and .rcvbuf == 16384)"
	expect_json "$(rdsctl -j socket show port 4001 uid 0)" 'length == 2'
	expect_match "$(rdsctl socket show "$RDSIB_LOCAL6")" $'PROCESS\n'"\[$RDSIB_LOCAL6\]:4001 "
	expect_equal "$(rdsctl -j socket show uid 1)" '[]'
}

process_names_are_escaped() {
	local shown='a\x1b[2J\x0a"\x5c\xff'

	background_ready rds-hold sockets "$RDSIB_LOCAL" 4000 1 $'a\e[2J\n"\\\xff'
	expect_equal "$(rdsctl socket show port 4000 | awk 'NR > 1 { print $NF }')" "${shown}[$!]"
	expect_equal "$(rdsctl -j socket show port 4000 | jq -r '.[].process[].name')" "$shown"
}

ten_thousand_sockets() {
	background_ready rds-hold sockets 127.0.0.1 10000 10000
	rdsctl socket show pid $! | awk -F '[: ]+' '
		NR > 1 && $2 != 9998 + NR { print "# out of place: " $0; exit 1 }
		END { if (NR != 10001) exit 1 }'
}

ten_thousand_sessions() {
	forget_sessions
	defer forget_sessions
	background_ready rds-hold sessions 127.0.0.1 127.1.0.0 10000
	rdsctl session show | awk '
		NR > 1 && $2 != "127.1." int((NR - 2) / 256) "." (NR - 2) % 256 {
			print "# out of place: " $0; exit 1
		}
		END { if (NR != 10001) exit 1 }'
}

stats_are_listed() {
	local text

	text=$(rdsctl stats)
	expect_match "$text" $'^([a-z_]+ [0-9]+\n?)+$'
	expect_json "$(rdsctl -j stats)" "length == $(wc -l <<<"$text") and
		has(\"fail_reset\") and has(\"recv_memory\")"
	expect_match "$(rdsctl stats sockets tx_bytes)" $'^sockets [0-9]+\ntx_bytes [0-9]+$'
}

stats_give_rates() {
	background rdsctl ping -i 0.01 127.0.0.1 >/dev/null
	wait_for 10 counter_reaches rx_pings $(($(counter rx_pings) + 1))
	# Samples are a second or more apart, so the rate cannot pass the growth.
	# shellcheck disable=SC2016 # jq's variable
	expect_json "[$(rdsctl -j stats -i 1 -c 2 rx_pings sockets rnr_errors | paste -sd,)]" '
		(.[1][0].value - .[0][0].value) as $growth | .[1] |
		.[0].rate > 0 and .[0].rate <= $growth and .[1].rate == null and .[2].rate == 0'
	output=$(rdsctl stats -i 0.5 -c 1)
	expect_match "$output" 'NAME +VALUE +PER SECOND.*rx_pings +[0-9]+ +[0-9.]+'
	[[ $output != *rnr_errors* ]]
}

monitor_follows_states() {
	forget_sessions
	new_log
	start_monitor "$RDSIB_PEER"
	connect "$RDSIB_PEER2"
	connect "$RDSIB_PEER"
	rdsctl session reset
	wait_for 10 grep -q 'reset by the administrator' "$log"
	expect_match "$(<"$log")" \
		"^[-0-9]+T[0-9:.+-]+  $RDSIB_LOCAL -> $RDSIB_PEER tos 0  state .*state up"
	[[ $(<"$log") != *"$RDSIB_PEER2"* ]]
}

monitor_follows_stalls() {
	new_log
	start_monitor -j
	stall_peer_port
	stop "$reader"
	wait_for 10 grep -q peer_unstall "$log"
	expect_json "$(jq -s . "$log")" 'map(select(.port) | [.notice, .port]) ==
		[["peer_stall", 4000], ["peer_unstall", 4000]]'
}

monitor_stops_at_the_count() {
	forget_sessions
	new_log
	start_monitor -c 1
	connect "$RDSIB_PEER"
	wait $!
	expect_equal "$(wc -l <"$log")" 1
}

monitor_ends_at_an_unload() {
	local status=0

	only_in_guests
	new_log
	start_monitor
	modprobe -r rdsib
	defer guest-load
	wait_for 10 grep -q 'rdsib was unloaded' "$log"
	wait $! || status=$?
	expect_equal "$status" 3
}

allow_list_is_kept() {
	expect_equal "$(rdsctl -j allow)" '[]'
	rdsctl allow add 192.0.2.0/24
	defer rdsctl allow del 192.0.2.0/24
	rdsctl allow add 2001:db8::1
	expect_equal "$(rdsctl allow | sort)" $'192.0.2.0/24\n2001:db8::1/128'
	rdsctl allow del 2001:db8::1/128
	expect_equal "$(rdsctl -j allow show)" '[{"address":"192.0.2.0","prefix_len":24}]'
	expect_status 1 rdsctl allow add 192.0.2.0/24
	expect_match "$output" 'already'
	expect_status 1 rdsctl allow del 192.0.2.0/25
	expect_match "$output" 'not '
	expect_status 1 rdsctl allow add 192.0.2.1/24
	expect_match "$output" 'bits'
}

allow_list_admits() {
	local before

	forget_sessions
	peer rdsctl allow add "$RDSIB_LOCAL"
	defer peer rdsctl allow del "$RDSIB_LOCAL"
	defer forget_sessions
	connect "$RDSIB_PEER"
	before=$(counter reject_denied peer)
	background rdsctl ping "$RDSIB_PEER2" >/dev/null
	wait_for 10 counter_reaches reject_denied $((before + 1)) peer
}

changes_need_privilege() {
	local unprivileged=(setpriv --bounding-set -net_admin rdsctl) words

	for words in 'session reset' 'session close force' 'allow add ::1' 'allow del ::1'; do
		# shellcheck disable=SC2086 # several words
		expect_status 4 "${unprivileged[@]}" $words
		expect_match "$output" 'needs CAP_NET_ADMIN'
	done
	expect_status 0 "${unprivileged[@]}" session show
}

example_echo() {
	background peer rds-example-echo "$RDSIB_PEER" 4002
	wait_for 10 peer 'rdsctl socket show port 4002 | grep -q rds-example'
	expect_equal "$(rds-example-send "$RDSIB_LOCAL" "$RDSIB_PEER" 4002 hello)" \
		'5 bytes came back'
}

example_events() {
	new_log
	background rds-example-events "$RDSIB_LOCAL" "$RDSIB_PEER" 4003 >"$log"
	wait_for 10 grep -qx "$RDSIB_PEER has nobody on port 4003" "$log"
}

run_cases version_and_help bad_usage full_disk completion \
	ping_is_answered ping_ends_at_a_signal ping_is_not_answered \
	sessions_are_shown_and_filtered reset_takes_the_matching_links close_is_orderly \
	stall_is_shown_at_both_ends sockets_are_filtered process_names_are_escaped \
	ten_thousand_sockets ten_thousand_sessions stats_are_listed stats_give_rates \
	monitor_follows_states monitor_follows_stalls monitor_stops_at_the_count \
	monitor_ends_at_an_unload allow_list_is_kept allow_list_admits changes_need_privilege \
	example_echo example_events
