#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdsctl metrics, and the line of help that each counter and gauge has.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

manual=$data_dir/counters.rst
to_peer="{local=\"$RDSIB_LOCAL\",peer=\"$RDSIB_PEER\",tos=\"0\"}"

ping_afresh() {
	forget_sessions
	defer forget_sessions
	rdsctl ping -c 3 -i 0 -W $((10 * RDSIB_TIME_SCALE)) "$RDSIB_PEER" >/dev/null
}

# sample SERIES: its value in $output.
sample() {
	SERIES=$1 awk '$1 == ENVIRON["SERIES"] { print $2 }' <<<"$output"
}

every_figure_has_a_meaning() {
	expect_json "$(rdsctl -j stats -d)" "length == $(rdsctl stats | wc -l)"
	# The names that fail are printed, and they each need a row in the manual.
	expect_equal "$(rdsctl -j stats -d | jq -r --rawfile manual "$manual" '
		($manual | split("``") | join("") | split("\n") |
		 map(split(" ") | map(select(. != "")) | join(" "))) as $rows |
		.[] | select("\(.name) \(.meaning)" | IN($rows[]) | not) | .name')" ''
	expect_match "$(rdsctl stats --describe rx_pings)" \
		$'^NAME +VALUE +MEANING\nrx_pings +[0-9]+ +Pings received'
}

# The device's name is the one label that people choose.
promtool_accepts_them() {
	local labels='state="up",device="a\"b\\x5cc",failure=""'

	only_in_guests
	forget_sessions
	rdma dev set "${provider}1" name 'a"b\c'
	defer rdma dev set 'a"b\c' name "${provider}1"
	ping_afresh
	rdsctl ping -c 1 127.0.0.1 >/dev/null
	expect_status 0 rdsctl metrics
	expect_equal "$(sample "rdsib_session_info${to_peer%\}},$labels}")" 1
	[[ $output != *'Unknown to this release'* ]]
	expect_status 0 promtool check metrics <<<"$output"
	expect_equal "$output" ''
}

node_figures_are_those_of_stats() {
	ping_afresh
	set_sysctl recv_budget_kb 4096
	expect_status 0 rdsctl metrics node
	expect_equal "$(sample rdsib_rx_messages_total)" "$(counter rx_messages)"
	expect_equal "$(sample rdsib_tx_recopied_bytes_total)" "$(counter tx_bytes_recopied)"
	expect_equal "$(sample rdsib_sessions)" 1
	expect_equal "$(sample rdsib_listening)" 1
	expect_equal "$(sample rdsib_recv_memory_limit_bytes)" $((4096 * 1024))
	expect_match "$output" "rdsib_info\{version=\"$(</sys/module/rdsib/version)\""
	expect_match "$output" '# TYPE rdsib_tx_bytes_total counter.*rdsib_recv_memory_bytes gauge'
	expect_equal "$(grep -c '^rdsib_.*_total ' <<<"$output")" \
		"$(rdsctl -j session show -s | jq '.[0].counter | length')"
	[[ $output != *rdsib_session_* ]]
}

sessions_have_their_own() {
	ping_afresh
	expect_status 0 rdsctl metrics
	expect_equal "$(sample "rdsib_session_up$to_peer")" 1
	expect_equal "$(sample "rdsib_session_tx_messages_total$to_peer")" 3
	expect_equal "$(sample "rdsib_session_reconnects_total$to_peer")" 0
	expect_equal "$(sample "rdsib_session_links_up_total$to_peer")" 1
	expect_equal "$(sample "rdsib_session_fail_reset_total$to_peer")" ''
	expect_json "$(rdsctl -j session show)" \
		".[0].packet_size == $(sample "rdsib_session_packet_size_bytes$to_peer")"
	expect_json "$(sample "rdsib_session_rtt_seconds$to_peer")" \
		". > 0 and . < $RDSIB_TIME_SCALE"
}

stalls_show_at_both_ends() {
	ping_afresh
	background_ready peer rds-hold sockets "$RDSIB_PEER" 4000 1
	background_ready rds-hold stall "$RDSIB_LOCAL" "$RDSIB_PEER" 4000
	expect_status 0 rdsctl metrics
	expect_equal "$(sample "rdsib_session_stalled_ports$to_peer")" 1
	expect_equal "$(sample "rdsib_session_stalled_all$to_peer")" 0
	expect_equal "$(sample rdsib_stalled_sockets)" 0
	expect_status 0 peer rdsctl metrics node
	expect_equal "$(sample rdsib_stalled_sockets)" 1
}

a_session_with_no_link_is_down() {
	forget_sessions
	defer forget_sessions
	peer rdsctl allow add 192.0.2.0/24
	defer peer rdsctl allow del 192.0.2.0/24
	background_ready rds-strain flood "$RDSIB_LOCAL" 4000 "$RDSIB_PEER"
	wait_for 10 sh -c 'rdsctl metrics | grep -q "failure=\"peer_denied\""'
	expect_status 0 rdsctl metrics
	expect_equal "$(sample "rdsib_session_up$to_peer")" 0
	(($(sample "rdsib_session_queued_bytes$to_peer") >= 4096))
}

run_cases every_figure_has_a_meaning promtool_accepts_them node_figures_are_those_of_stats \
	sessions_have_their_own stalls_show_at_both_ends a_session_with_no_link_is_down
