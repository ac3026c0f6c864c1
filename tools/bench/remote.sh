# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# A block server's remote reads and writes, and streams that lend their pages.

# blocks read|write SIZE DEPTH [SECONDS]
blocks() {
	local options=(-s "$2" -d "$3" -t "${4:-1}")

	[[ $1 == read ]] || options+=(-w)
	size_name "$2"
	bench block "${options[@]}" "$RDSIB_PEER" &&
		record "$name $1, $3 at a time" MB/s "${got[bytes_per_s]}" 1000000
}

# Linux's RDS allocates its keys on first use, from one pool for 8 KiB and one for more.
use_warm_blocks() {
	use_warm
	bench block -d 32 -t 0.2 "$RDSIB_PEER" && bench block -w -s 512k -d 2 -t 0.2 "$RDSIB_PEER"
}

# qperf has no choice of depth, so raw verbs give a ceiling for the longest writes alone.
raw_writes() {
	use verbs
	run_qperf rdma_write_bw $((512 << 10)) &&
		record "512 KiB write, 2 at a time" MB/s "${got[bw]:-0}" 1000000
}

remote_turn() {
	local verb

	if [[ $who == verbs ]]; then
		raw_writes
		return
	fi
	use_warm_blocks || return
	for verb in read write; do
		blocks "$verb" 8192 1
		blocks "$verb" 8192 32
		blocks "$verb" 65536 8
	done
	blocks write $((512 << 10)) 2
}

part_remote() {
	take_turns "$rounds" 'rdsib|linux|verbs' remote_turn
}

crossover_turn() {
	local verb depth kib

	use_warm_blocks || return
	for verb in read write; do
		for depth in 1 8; do
			for kib in 8 16 32 64 128 256 512; do
				blocks "$verb" $((kib << 10)) "$depth" 0.4
			done
		done
	done
}

part_crossover() {
	take_turns "$rounds" 'rdsib|linux' crossover_turn
}

# stream_rate WORK SIZE [OPTION]
stream_rate() {
	bench stream -s "$2" -t 0.7 "${@:3}" "$RDSIB_PEER" &&
		record "$1" MB/s "${got[bytes_per_s]}" 1000000
}

zerocopy_turn() {
	local size

	use_warm
	for size in 16384 32768 65536 1048576; do
		size_name "$size"
		case $who in
		verbs | tcp) stream "$size" ;;
		# Linux's RDS refuses MSG_ZEROCOPY over RDMA.
		linux) stream_rate "$name stream" "$size" ;;
		*)
			# The second of the two finds grown pools, so they change places each round.
			((round % 2)) || stream_rate "$name zero-copy" "$size" -z
			stream_rate "$name stream" "$size"
			((round % 2 == 0)) || stream_rate "$name zero-copy" "$size" -z
			;;
		esac
	done
}

part_zerocopy() {
	take_turns "$rounds" 'rdsib|linux|verbs|tcp' zerocopy_turn
}
