# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# Many sessions, one for each pair of 40 local and 25 remote addresses. A thousand addresses
# on one port would measure soft-RoCE's search of its GID table.

locals=40 peers=25 heartbeat_s=10
[[ -z ${RDSIB_GUEST-} ]] || : "${RDSIB_SPARE:=10.77.201.1}" "${RDSIB_PEER_SPARE:=10.77.202.1}"

# change_addresses add|del replace|del
change_addresses() {
	"$here/node" addresses "$1" "$RDSIB_LOCAL" "$RDSIB_SPARE" "$locals"
	peer "$here/node" addresses "$1" "$RDSIB_PEER" "$RDSIB_PEER_SPARE" "$peers"
	# A flood of ARP in the guests can break soft-RoCE's management queue pair.
	[[ ${RDSIB_GUEST-} ]] || return 0
	"$here/node" neighbours "$2" "$RDSIB_PEER" "$RDSIB_PEER_SPARE" "$peers"
	peer "$here/node" neighbours "$2" "$RDSIB_LOCAL" "$RDSIB_SPARE" "$locals"
}

remove_addresses() {
	[[ -z ${addresses_added-} ]] || change_addresses del del
	addresses_added=
}

# across SESSIONS VERB ARGUMENT...
across() {
	bench "${@:2}" -n "$1" -a "$locals" -A "$peers" -I "$RDSIB_SPARE" -W 60 "$RDSIB_PEER_SPARE"
}

# record_memory WORK SESSIONS: of the node that has grown more since the baseline.
record_memory() {
	local ours theirs

	ours=$(($("$here/node" memory) - baseline))
	theirs=$(($(peer "$here/node" memory) - peer_baseline))
	record "$1" KiB/session $((ours > theirs ? ours : theirs)) "$2"
}

# The round trip of one session shows how much of a change is the machine's.
time_sessions() {
	local round

	for ((round = 1; round <= rounds; round++)); do
		across "$1" rtt -t 1 && record "round trip across $1" us "${got[p50_us]}"
		across 1 rtt -t 0.5 && record "round trip on one of $1" us "${got[p50_us]}"
	done
}

open_sessions() {
	echo "        $1 sessions" >&2
	across "$1" rtt -c 1 || return
	record "time to reach $1" s "${got[setup_us]}" 1000000
	sleep 2
	record_memory "memory, $1 idle" "$1"
}

burst() {
	local -A before after

	read_counters before || return
	across "$1" stream -s 65536 -m 16 -c $((16 * $1)) || return
	record "$1 at once, 64 KiB" MB/s "${got[bytes_per_s]}" 1000000
	record_memory "memory, just after that burst" "$1"
	read_counters after || return
	record "reconnects in that burst" links $((after[reconnects] - before[reconnects]))
	record "RNR errors in that burst" links $((after[rnr_errors] - before[rnr_errors]))
	sleep 8
	record_memory "memory, idle again" "$1"
}

watch_idle_sessions() {
	local -A before after
	local beats

	read_counters before || return
	beats=$(rdsctl -j stats -i 0.5 -c $((4 * heartbeat_s)) tx_heartbeat |
		jq -rs 'map(.[0].rate) | .[length / 2:] | "\(max) \(add / length)"')
	read_counters after || return
	record "heartbeats, mean" /s "${beats#* }"
	record "heartbeats, busiest half second" /s "${beats% *}"
	record "reconnects while idle" links $((after[reconnects] - before[reconnects]))
	record "sessions up at the end" sessions "$(rdsctl -j session show state up | jq length)"
}

scale_turn() {
	local timers=heartbeat_ms=${heartbeat_s}000,peer_timeout_ms=$((3 * heartbeat_s))000
	local baseline peer_baseline loaded=$who

	[[ $who == linux ]] || loaded=rdsib:$timers
	[[ $who != *:* ]] || loaded+=,${who#*:}
	use "$loaded" -A "$peers" "$RDSIB_PEER_SPARE"
	baseline=$("$here/node" memory) peer_baseline=$(peer "$here/node" memory)
	if [[ $who == linux ]]; then
		# A hundred of these would not fit in a guest.
		open_sessions 20
		return
	fi
	open_sessions 100 && time_sessions 100 && burst 100 &&
		open_sessions 1000 && time_sessions 1000 && watch_idle_sessions
}

part_scale() {
	[[ ${RDSIB_SPARE-} && ${RDSIB_PEER_SPARE-} ]] ||
		complain "this needs RDSIB_SPARE and RDSIB_PEER_SPARE" || return
	addresses_added=1
	change_addresses add replace
	take_turns 1 'rdsib|linux' scale_turn
	stop_servers
	on_both "$here/node" unload
	remove_addresses
}
