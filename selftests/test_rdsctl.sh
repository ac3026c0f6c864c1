#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each command of rdsctl but doctor and metrics, and the example programs.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

patience=$((10 * RDSIB_TIME_SCALE))

connect() {
	rdsctl ping -c 1 -W "$patience" "$@" >/dev/null
}

# with_hosts COMMAND...: names resolve through these lines alone, and never over the network.
with_hosts() {
	local etc

	etc=$(mktemp -d)
	echo 'hosts: files' >"$etc/nsswitch.conf"
	echo 'multi on' >"$etc/host.conf"
	printf '%s\n' "$RDSIB_LOCAL near" "$RDSIB_PEER far far-both" "$RDSIB_PEER6 far-both" \
		"$RDSIB_PEER_MGMT far-mixed" "$RDSIB_PEER2 far-mixed" >"$etc/hosts"
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -ec 'for file in "$0"/*; do mount --bind "$file" "/etc/${file##*/}"; done
		"$@" || status=$?; rm -r "$0"; exit ${status-0}' "$etc" "$@"
}

admit_all() {
	rdsctl -j allow flush >/dev/null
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
		expect_match "$(<"$data_dir/rdsctl.8")" $'\n'"\.SS $command"
	done
}

words_may_be_short() {
	local words

	forget_sessions
	connect "$RDSIB_PEER"
	for words in 'sess sh' 'session list' 'se ls' list 'SESSION show st UP' \
		"sess lo $RDSIB_LOCAL t 0" "sess l peer $RDSIB_PEER"; do
		# shellcheck disable=SC2086 # several words
		expect_json "$(rdsctl -j $words)" "map(.peer) == [\"$RDSIB_PEER\"]"
	done
	expect_equal "$(rdsctl -j sess r "$RDSIB_PEER")" '{"matched":1}'
	expect_equal "$(rdsctl version)" "$(rdsctl --version)"
	expect_equal "$(rdsctl help)" "$(rdsctl --help)"
	expect_equal "$(rdsctl help pi)" "$(rdsctl ping --help)"
	expect_equal "$(rdsctl allow help)" "$(rdsctl allow --help)"
}

down_is_every_state_without_a_link() {
	forget_sessions
	defer forget_sessions
	peer rdsctl allow add "$RDSIB_LOCAL"
	defer peer rdsctl allow del "$RDSIB_LOCAL"
	connect "$RDSIB_PEER"
	connect 127.0.0.1
	expect_status 1 rdsctl ping -c 1 -W 100ms "$RDSIB_PEER2"
	expect_json "$(rdsctl -j session show state down)" "map(.peer) == [\"$RDSIB_PEER2\"]"
}

# expect_ends LOCAL PEER ARGUMENT...: a ping with these arguments goes between the two.
expect_ends() {
	expect_json "$(with_hosts rdsctl -j ping -c 1 -W "$patience" "${@:3}")" \
		"[.local, .peer, .received] == [\"$1\", \"$2\", 1]"
}

hosts_have_names() {
	forget_sessions
	expect_ends "$RDSIB_LOCAL" "$RDSIB_PEER" -I near far
	expect_ends "$RDSIB_LOCAL6" "$RDSIB_PEER6" -I "$RDSIB_LOCAL6" far-both
	expect_ends "$RDSIB_LOCAL2" "$RDSIB_PEER2" far-mixed
	expect_json "$(with_hosts rdsctl -j session show far-both | jq 'map(.peer) | sort')" \
		". == ([\"$RDSIB_PEER\", \"$RDSIB_PEER6\"] | sort)"
	expect_equal "$(with_hosts rdsctl -j session reset far-both)" '{"matched":2}'
	defer admit_all
	with_hosts rdsctl allow add far-both
	expect_equal "$(rdsctl allow | sort)" "$(sort <<<"$RDSIB_PEER/32"$'\n'"$RDSIB_PEER6/128")"
}

interfaces_stand_for_addresses() {
	forget_sessions
	expect_ends "$RDSIB_LOCAL" "$RDSIB_PEER" -I "$RDSIB_DEV" "$RDSIB_PEER"
	expect_ends "$RDSIB_LOCAL6" "$RDSIB_PEER6" -I "$RDSIB_DEV" "[$RDSIB_PEER6]"
	expect_ends "$RDSIB_LOCAL2" "$RDSIB_PEER2" -I "$RDSIB_DEV2" "$RDSIB_PEER2"
	expect_json "$(rdsctl -j session show local "$RDSIB_DEV")" 'length == 2'
	expect_status 1 rdsctl ping -I "$RDSIB_LOCAL" "$RDSIB_PEER6"
	expect_match "$output" "$RDSIB_LOCAL has no IPv6 address"
}

printed_endpoints_are_taken_back() {
	local endpoint

	background_ready rds-hold sockets "$RDSIB_LOCAL" 4000 2
	background_ready rds-hold sockets "$RDSIB_LOCAL6" 4001 1
	for endpoint in "$RDSIB_LOCAL:4001" "[$RDSIB_LOCAL6]:4001"; do
		expect_equal "$(rdsctl socket show "$endpoint" | awk 'NR > 1 { print $1 }')" \
			"$endpoint"
	done
	expect_status 0 rdsctl ping -c 1 -W "$patience" "$RDSIB_PEER:4000"
	expect_match "$output" "doctor $RDSIB_PEER:4000\" checks the port.*1 received"
	expect_json "$(rdsctl -j session show "$RDSIB_PEER:4000" tos 0)" 'length == 1'
}

amounts_have_units() {
	background_ready rdsctl bench serve "$RDSIB_DEV2" -p 4100
	expect_json "$(rdsctl -j bench rtt -s 64k -c 1 "$RDSIB_LOCAL2:4100")" '.size_bytes == 65536'
	expect_json "$(rdsctl -j bench stream -s 1M -t 200ms "$RDSIB_LOCAL2:4100")" \
		'.size_bytes == 1048576 and .elapsed_us >= 200000 and .elapsed_us < 100000000'
	expect_json "$(rdsctl -j bench stream -c 1k "$RDSIB_LOCAL2:4100")" '.messages == 1000'
}

bad_usage() {
	local words message

	while IFS='|' read -r words message; do
		# shellcheck disable=SC2086 # several words
		expect_status 2 with_hosts rdsctl $words
		expect_match "$output" "$message"
	done <<-'EOF'
		|a command is needed
		sessions|there is no command "sessions"
		s|"s" is ambiguous: it could be session, socket, stats
		bench s|could be stream, serve
		socket show p 1|could be port, pid
		session show state c|could be connecting, closing
		session rest|PEER must be an address or a host's name, not "rest"
		session close f|"f" is not expected
		session show 0x7f.1|not "0x7f.1"
		session show 10.0.0.256|not "10.0.0.256"
		session show [::1|not "\[::1"
		session show [::1]5|not "\[::1\]5"
		session show [far]|not "\[far\]"
		socket show 127.0.0.1:65536|a port must be a number from 0 to 65535
		socket show 127.0.0.1:|a port must be
		ping -I 127.0.0.1:5 127.0.0.1|LOCAL takes no port
		ping -W 5parsecs ::1|-W must be
		ping -W 25h ::1|-W must be
		bench stream -s 17M ::1|SIZE must be
		bench stream -s 18014398509481985k ::1|SIZE must be
		bench stream [::1]:65535|PORT must be
		stats nothing_*|there is no counter "nothing_\*"
		stats -d -i 1|exclude each other
		metrics -j|no JSON form
		metrics all|"all" is not expected
		allow add 127.0.0.1:5|takes no port
		allow add far-both/24|takes no length
		allow flush ::1|"::1" is not expected
		help nothing|there is no command "nothing"
		session show 10.1|not "10.1"
		session show tos 256|from 0 to 255.*Usage: rdsctl session show
		session show state asleep|there is no state "asleep"
		session reset force|"force" is not expected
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
	. "$data_dir/rdsctl.bash"
	COMP_WORDS=(rdsctl mon) COMP_CWORD=1 && _rdsctl rdsctl mon rdsctl
	expect_equal "${COMPREPLY[*]}" monitor
	COMP_WORDS=(rdsctl -j stats rx_pi) COMP_CWORD=3 && _rdsctl rdsctl rx_pi stats
	expect_equal "${COMPREPLY[*]}" rx_pings
	COMP_WORDS=(rdsctl al f) COMP_CWORD=2 && _rdsctl rdsctl f al
	expect_equal "${COMPREPLY[*]}" flush
	COMP_WORDS=(rdsctl sess cl f) COMP_CWORD=3 && _rdsctl rdsctl f cl
	expect_match " ${COMPREPLY[*]} " ' force '
	COMP_WORDS=(rdsctl ping -I "$RDSIB_DEV") COMP_CWORD=3 && _rdsctl rdsctl "$RDSIB_DEV" -I
	expect_equal "${COMPREPLY[0]}" "$RDSIB_DEV"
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
	expect_equal "$(rdsctl stats 'drop_*' '*_memory' | cut -d' ' -f1)" \
		"$(grep -oE '^(drop_\w+|\w+_memory) ' <<<"$text" | tr -d ' ')"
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
	expect_status 0 rdsctl allow add 192.0.2.0/24
	expect_status 1 rdsctl allow del 192.0.2.0/25
	expect_match "$output" '192.0.2.0/25 is not on the list'
	expect_equal "$(rdsctl allow)" 192.0.2.0/24
}

allow_list_takes_several() {
	defer admit_all
	expect_status 2 rdsctl allow add 192.0.2.0/24 192.0.2.0/33
	expect_status 0 rdsctl allow
	expect_match "$output" 'all addresses are admitted'
	expect_equal "$(rdsctl allow 2>/dev/null)" ''
	expect_status 0 rdsctl allow add 192.0.2.129/25 '[2001:db8::]/32,198.51.100.7'
	expect_match "$output" '^rdsctl: 192.0.2.129 .* taken as 192.0.2.128/25$'
	expect_equal "$(rdsctl allow list | sort)" $'192.0.2.128/25\n198.51.100.7/32\n2001:db8::/32'
	expect_status 1 rdsctl allow delete 203.0.113.1 198.51.100.7
	expect_json "$(rdsctl -j allow)" 'length == 2'
	expect_status 4 setpriv --bounding-set -net_admin rdsctl allow flush
	expect_status 0 rdsctl allow flush
	expect_equal "$(rdsctl -j allow)" '[]'
}

# The peer's prefix is neither the first to be added nor the last to be deleted.
allow_list_changes_cut_nobody_in_passing() {
	local before

	forget_sessions
	connect "$RDSIB_PEER"
	before=$(counter fail_denied)
	defer admit_all
	rdsctl allow add 192.0.2.0/24 "$RDSIB_PEER" 198.51.100.0/24
	expect_json "$(rdsctl -j allow)" 'length == 3 and all(.prefix_len > 0)'
	admit_all
	expect_equal "$(rdsctl -j allow)" '[]'
	connect "$RDSIB_PEER"
	expect_equal "$(counter fail_denied)" "$before"
	rdsctl allow add ::/0 192.0.2.0/24
	expect_equal "$(rdsctl allow | sort)" "$(sort <<<$'::/0\n192.0.2.0/24')"
	admit_all
	expect_equal "$(rdsctl -j allow)" '[]'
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

run_cases version_and_help bad_usage full_disk completion words_may_be_short \
	down_is_every_state_without_a_link hosts_have_names interfaces_stand_for_addresses \
	printed_endpoints_are_taken_back amounts_have_units \
	ping_is_answered ping_ends_at_a_signal ping_is_not_answered \
	sessions_are_shown_and_filtered reset_takes_the_matching_links close_is_orderly \
	stall_is_shown_at_both_ends sockets_are_filtered process_names_are_escaped \
	ten_thousand_sockets ten_thousand_sessions stats_are_listed stats_give_rates \
	monitor_follows_states monitor_follows_stalls monitor_stops_at_the_count \
	monitor_ends_at_an_unload allow_list_is_kept allow_list_takes_several allow_list_admits \
	allow_list_changes_cut_nobody_in_passing changes_need_privilege example_echo example_events
