# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# Thousands of sockets or messages on one session. selftests/helpers/rds-crowds.c takes the times.

crowd_figures() {
	rds-crowds | sed 's/^# measured //'
}

crowds_turn() {
	stop_servers
	on_both "$here/node" load "$who" || exit
	take_values got crowd_figures || complain "rds-crowds: $output" || return
	record "36 KiB from 100 sockets" MB/s "${got[stream_100]}" 1000000
	record "36 KiB from 8000 sockets" MB/s "${got[stream_8000]}" 1000000
	record "SCHED_FIFO delay, idle" ms "${got[delay_idle]}" 1000
	record "SCHED_FIFO delay, 10000 ports unstall" ms "${got[delay_unstall]}" 1000
	record "SCHED_FIFO delay, 200000 messages listed" ms "${got[delay_list]}" 1000
	record "SCHED_FIFO delay, 200000 messages evicted" ms "${got[delay_evict]}" 1000
	record "8 KiB round trip beside 50 bulk sockets" ms "${got[trip_8k]}" 1000
	record "40 KiB round trip beside 50 bulk sockets" ms "${got[trip_40k]}" 1000
}

part_crowds() {
	take_turns "$rounds" rdsib crowds_turn
}
