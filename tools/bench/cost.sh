# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# The parts that count, and so do not depend on the speed of an emulator.

# read_counters ARRAY: the sums over both nodes.
read_counters() {
	local -n sums=$1
	local -A ours theirs
	local key

	take_values ours "$here/node" counters && take_values theirs peer "$here/node" counters ||
		complain "cannot read the counters: $output" || return
	for key in "${!ours[@]}"; do
		# shellcheck disable=SC2034 # a reference
		sums["$key"]=$((ours[$key] + ${theirs[$key]:-0}))
	done
}

# record_growth TITLE MESSAGES COUNTER...: for each message, if the nodes have such counters.
record_growth() {
	local key growth=0

	for key in "${@:3}"; do
		[[ ${after[$key]-} ]] || return 0
		((growth += after[$key] - before[$key]))
	done
	record "$name" "$1" "$growth" "$2"
}

# watch_pools [peer]: prints the maps and the new buffers for each message. Pools fill when a
# stream begins, so its first second is left out.
watch_pools() {
	${1-} rdsctl -j stats -i 0.5 -c 8 {tx,rx}_messages dma_maps buffer_allocs | jq -rs '
		map(map(.rate) | [.[0] + .[1], .[2], .[3]] | select(.[0] > 0))[2:-1]
		| select(length > 0) | transpose | map(add) | "\(.[1] / .[0]) \(.[2] / .[0])"'
}

# The watchers start first: in a busy guest, a new process can take seconds.
stream_and_watch() {
	local ours theirs lines='' figures

	exec {ours}< <(watch_pools) {theirs}< <(watch_pools peer)
	sleep 1
	bench stream -s "$1" -t 3 "$RDSIB_PEER" &&
		lines=$(cat <&"$ours" && cat <&"$theirs")
	exec {ours}<&- {theirs}<&-
	read -rd '' -a figures <<<"$lines"
	((${#figures[@]} == 4)) || complain "no steady state at $name" || return
	record "$name" "tx maps" "${figures[0]}"
	record "$name" "tx buffers" "${figures[1]}"
	record "$name" "rx maps" "${figures[2]}"
	record "$name" "rx buffers" "${figures[3]}"
}

cost_of_size() {
	local -A before after
	local messages

	size_name "$1"
	read_counters before || return
	if [[ $who == linux ]]; then
		# With no count, it would take on a minute's work of tiny messages at once.
		bench stream -s "$1" -t 1 -c 2000 "$RDSIB_PEER" || return
	else
		stream_and_watch "$1" || return
	fi
	read_counters after || return
	messages=${got[messages]}
	record "$name" messages "$messages"
	record_growth requests "$messages" work_requests
	record_growth completions "$messages" completions
	record_growth packets "$messages" sent_pkts
	record_growth recopied "$messages" {tx,rx}_bytes_recopied
	record_growth RNR "$messages" rcvd_rnr_err
}

cost_turn() {
	local size

	use_warm
	for size in 1 64 1024 8192 65536 1048576; do
		cost_of_size "$size"
	done
}

part_cost() {
	take_turns 1 'rdsib|linux' cost_turn
}

# Prints "acquisitions contentions class" for the lock classes whose names are in the module.
module_locks() {
	local module

	module=$(modprobe --show-depends rdsib | awk 'END { print $2 }')
	strings -n 3 "$module" | awk -F ': +' '
		NR == FNR { ours[$0]; next }
		NF == 2 && split($2, column, " +") >= 12 {
			sub(/^ +/, "", $1)
			name = $1
			sub(/(#[0-9]+)?(\/[0-9]+)?(-[RW])?$/, "", name)
			if (name in ours && column[8])
				print column[8], column[2], $1
		}' - "$1"
}

locks_turn() {
	local copy=${samples%/*}/lock_stat acquisitions contentions class messages=2000 streams=()

	use "$who"
	bench stream -s 8192 -c 200 "$RDSIB_PEER" && bench stream -s 8192 -c 200 "$RDSIB_PEER2"
	echo 0 >/proc/lock_stat
	sysctl -q kernel.lock_stat=1
	taskset -c 0 rdsctl bench stream -s 8192 -c $((messages / 2)) "$RDSIB_PEER" >/dev/null &
	streams+=($!)
	taskset -c 1 rdsctl bench stream -s 8192 -c $((messages / 2)) "$RDSIB_PEER2" >/dev/null &
	streams+=($!)
	{ wait "${streams[0]}" && wait "${streams[1]}"; } || complain "a stream failed"
	sysctl -q kernel.lock_stat=0
	cat /proc/lock_stat >"$copy"
	while read -r acquisitions contentions class; do
		record "$class" acquired "$acquisitions" "$messages"
		record "$class" contended "$contentions" "$messages"
	done < <(module_locks "$copy")
}

part_locks() {
	[[ -e /proc/lock_stat && ${RDSIB_PEER2-} ]] && (($(nproc) > 1)) ||
		complain "this needs CONFIG_LOCK_STAT, two CPUs and two ports" || return
	take_turns 1 rdsib locks_turn
}
