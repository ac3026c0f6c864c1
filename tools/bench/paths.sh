# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# Shared, slow and long paths. These parts need the guests, since netem does not shape what a
# real adapter sends. The first guest receives the floods, because the others are wired to it.
# Sessions differ by the sender's address: Linux's RDS has only 16 types of service.

senders=() sender_addresses=0 shaped=''

# on_all COMMAND...: on this guest and on the senders, at the same time.
on_all() {
	local guest job jobs=() failed=0

	for guest in "${senders[@]}"; do
		on "$guest" "$*" </dev/null &
		jobs+=($!)
	done
	"$@" || failed=1
	for job in "${jobs[@]}"; do
		wait "$job" || failed=1
	done
	return "$failed"
}

# sender_address GUEST: sets $address to the first of those that it floods from.
sender_address() {
	address=10.77.$((210 + $1)).1
}

# change_senders add|del replace|del
change_senders() {
	local guest address

	for guest in "${senders[@]}"; do
		sender_address "$guest"
		set -- "$1" "$2" "10.77.0.$guest" "$address" "$sender_addresses"
		on "$guest" "$here/node" addresses "$1" "${@:3}" </dev/null
		"$here/node" neighbours "${@:2}"
	done
}

# add_senders ADDRESSES GUEST...
add_senders() {
	sender_addresses=$1 senders=("${@:2}")
	change_senders add replace
}

# shape [NETEM_ARGUMENT...]: for what each guest sends on its first port. Soft-RoCE does not
# survive a packet that a qdisc drops, so the queue is long, and is changed only with no
# module loaded. A new qdisc is also rid of whatever the last contender left in the old one.
shape() {
	stop_servers
	on_all "$here/node" unload || exit
	[[ -z $shaped ]] || on_all tc qdisc del dev "$RDSIB_DEV" root
	shaped=$*
	[[ -z $shaped ]] || on_all tc qdisc add dev "$RDSIB_DEV" root netem limit 100000 "$@" ||
		exit
}

remove_senders() {
	((${#senders[@]})) || return 0
	shape
	change_senders del del
	senders=()
}

# await_floods DESCRIPTOR...: adds the links that they lost to $dropped.
await_floods() {
	local -A flood
	local fd failed=0

	for fd; do
		take_values flood cat <&"$fd"
		exec {fd}<&-
		[[ ${flood[links_dropped]-} ]] || complain "a flood failed: $output" || failed=1
		dropped=$((dropped + ${flood[links_dropped]:-0}))
	done
	return "$failed"
}

# floods SESSIONS_EACH SIZE WARM_UP SECONDS: leaves the meter's result in $got. Only one end
# may have noticed that a link is lost, so $dropped is the greater of the two ends' counts.
floods() {
	local guest address meter answer fd running=()

	exec {meter}< <(rdsctl bench meter -n $(($1 * ${#senders[@]})) -i "$3" -t "$4" -W 90 \
		"$RDSIB_LOCAL" 2>&1)
	read -r -u "$meter" answer
	for guest in "${senders[@]}"; do
		[[ $answer == ready ]] || break
		sender_address "$guest"
		exec {fd}< <(on "$guest" rdsctl bench flood -a "$1" -I "$address" -s "$2" \
			-t "$(($3 + $4)).5" -W 90 "$RDSIB_LOCAL" </dev/null 2>&1)
		running+=("$fd")
	done
	take_values got cat <&"$meter"
	exec {meter}<&-
	dropped=0
	[[ ${got[links_dropped]-} ]] || complain "the meter failed: ${output:-$answer}"
	await_floods "${running[@]}" && [[ ${got[links_dropped]-} ]] || return
	dropped=$((dropped > got[links_dropped] ? dropped : got[links_dropped]))
}

# record_shares WORK: the spread is the fastest session less the slowest, over the mean.
record_shares() {
	local gap=$((got[fastest_bytes_per_s] - got[slowest_bytes_per_s]))

	record "$1, total" MB/s "${got[bytes_per_s]}" 1000000
	record "$1, spread" % $((100 * gap * got[sessions])) "${got[bytes_per_s]}"
	record "$1, dropped" links "$dropped"
}

# share_line WORK MBITS DELAY ARGUMENT...: the delay is one way. Arguments are for floods.
share_line() {
	shape rate "$2mbit" delay "$3"
	on_all "$here/node" load "$who" || exit
	floods "${@:4}" || return
	record "$1, share of the line" % $((100 * 8 * got[bytes_per_s])) $(($2 * 1000000))
	record_shares "$1"
}

# qperf's time includes the start, in which a window grows, so it runs for longer here.
long_path() {
	shape delay 20ms
	use_warm
	run_qperf bw 65536 5 $((8 << 20)) &&
		record "40 ms, 64 KiB stream" MB/s "${got[bw]:-0}" 1000000
}

# The floods outlast peer_timeout_ms, so that a link that looks stuck has time to be dropped.
paths_turn() {
	if [[ $who != verbs && $who != tcp ]]; then
		share_line "100 Mbit/s, 16 sessions" 100 0ms 16 65536 1 4
		share_line "2 Mbit/s, 100 ms, 4 sessions" 2 50ms 4 8192 2 5
	fi
	long_path
}

part_paths() {
	[[ ${RDSIB_GUEST-} ]] || complain "this needs the guests" || return
	add_senders 16 2
	raise_buffer_limits $((8 << 20))
	take_turns "$rounds" 'rdsib|linux|verbs|tcp' paths_turn
	restore_buffer_limits
	remove_senders
}

incast_turn() {
	local each

	shape
	on_all "$here/node" load "$who" || exit
	for each in 1 8 33; do
		floods "$each" 65536 1 4 || return
		record_shares "$((3 * each)) sessions"
	done
}

part_incast() {
	((${RDSIB_GUESTS:-0} >= 4)) || complain "this needs four guests" || return
	add_senders 33 2 3 4
	take_turns "$rounds" 'rdsib|linux' incast_turn
	remove_senders
}
