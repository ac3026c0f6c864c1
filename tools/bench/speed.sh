# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# The parts that take turns over many rounds.

# Connects, and lets rings grow and an emulator translate the code.
use_warm() {
	use "$who"
	[[ $who == verbs || $who == tcp ]] || bench stream -s 8192 -t 0.1 "$RDSIB_PEER"
}

# run_qperf TEST SIZE [SECONDS [SOCKET_BUFFER]]: TEST lacks its prefix, as in bw or lat.
run_qperf() {
	local arguments=("$RDSIB_PEER" --unify_units --precision 6 --time "${3:-1}" --msg_size "$2")
	local buffer=${4-} try

	case $who in
	verbs) arguments+=(-cm1 "rc_$1") ;;
	tcp) arguments+=(${buffer:+--sock_buf_size "$buffer"} "tcp_$1") ;;
	*)
		# An RDS message must fit the send buffer.
		(($2 <= 65536)) || buffer=${buffer:-$((2 * $2))}
		arguments+=(${buffer:+--sock_buf_size "$buffer"} "rds_$1")
		;;
	esac
	# Its server names a port before it listens there, so a test can fail to begin.
	for ((try = 0; try < 50; try++)); do
		take_values got qperf "${arguments[@]}" && return
		[[ $output == *"connect failed"* ]] || break
	done
	complain "qperf ${arguments[*]}: $output"
}

# stream SIZE [SUFFIX]: the suffix ends the name of the work.
stream() {
	size_name "$1"
	run_qperf bw "$1" && record "$name stream${2-}" MB/s "${got[bw]:-0}" 1000000
}

# small_stream SIZE [SUFFIX]: counts messages, not bytes.
small_stream() {
	run_qperf bw "$1" && record "$1 B stream${2-}" msg/s "${got[bw]:-0}" "$1"
}

# latency SIZE [SUFFIX]. As qperf has it: half a round trip.
latency() {
	size_name "$1"
	run_qperf lat "$1" && record "$name latency${2-}" us "${got[latency]:-null}" 1000
}

speed_turn() {
	use_warm
	small_stream 64
	stream 8192
	stream 65536
	latency 64
}

part_speed() {
	take_turns "$rounds" . speed_turn
}

sizes_turn() {
	local size

	use_warm
	for size in 1 16 256 4096 65536 1048576; do
		latency "$size"
		stream "$size"
	done
}

restore_buffer_limits() {
	[[ ${old_limits-} ]] || return 0
	# shellcheck disable=SC2086 # lists
	sysctl -q ${old_limits// /} && peer sysctl -q ${old_peer_limits// /}
	old_limits=
}

# raise_buffer_limits BYTES
raise_buffer_limits() {
	old_limits=$(sysctl net.core.{w,r}mem_max)
	old_peer_limits=$(peer sysctl net.core.{w,r}mem_max)
	on_both sysctl -q net.core.{w,r}mem_max="$1"
}

part_sizes() {
	raise_buffer_limits $((2 << 20))
	take_turns "$rounds" 'rdsib|linux|verbs|tcp' sizes_turn
	restore_buffer_limits
}

# round_trips WORK ARGUMENT...
round_trips() {
	bench rtt "${@:2}" "$RDSIB_PEER" || return
	record "$1, median" us "${got[p50_us]}"
	record "$1, 99%" us "${got[p99_us]}"
}

# beside WORK RATE_WORK ARGUMENT...: also records the rate of the other traffic.
beside() {
	round_trips "$1" -t 2 "${@:3}" && record "$2" MB/s "${got[bulk_bytes_per_s]}" 1000000
}

mixed_turn() {
	use_warm
	round_trips quiet -t 1
	round_trips "beside a stalled port" -t 1 -x
	beside "beside bulk" "that bulk" -b "$RDSIB_PEER"
	beside "beside reads" "those reads" -r -b "$RDSIB_PEER"
	[[ ${RDSIB_PEER2-} ]] || return 0
	beside "bulk on another link" "that other bulk" -b "$RDSIB_PEER2"
	beside "reads on another link" "those other reads" -r -b "$RDSIB_PEER2"
}

part_mixed() {
	take_turns "$rounds" 'rdsib|linux' mixed_turn
}

# message_rate WORK ARGUMENT...
message_rate() {
	bench "${@:2}" -t 0.5 "$RDSIB_PEER" && record "$1" msg/s "${got[messages_per_s]}"
}

sockets_turn() {
	local count

	use_warm
	message_rate "1 request in flight" rtt
	message_rate "16 requests in flight" rtt -d 16
	message_rate "256 requests in flight" rtt -d 256
	message_rate "stream by sendto" stream
	# Linux's RDS refuses sendmmsg.
	[[ $who == linux ]] || message_rate "stream by sendmmsg of 32" stream -m 32
	for count in 100 10000; do
		bench rtt -n "$count" -t 1 -x "$RDSIB_PEER" || continue
		record "round trip, $count sockets" us "${got[p50_us]}"
		record "woken by an unstall, of $count" sockets "${got[sockets_woken]}"
	done
}

part_sockets() {
	local files

	files=$(ulimit -Hn)
	((files > 11000)) || ulimit -n 11000
	take_turns "$rounds" 'rdsib|linux' sockets_turn
}
