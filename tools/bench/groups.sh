# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153,SC2154 # measure has the variables
# Guest 1 sends to 8 members on each of guests 2 and 3. selftests/helpers/rds-fan.c takes the times.

# fan group|loop SECONDS
fan() {
	take_values got rds-fan "$1" "$RDSIB_LOCAL" 8192 "$2" 10.77.0.{2,3} ||
		complain "rds-fan $1: $output"
}

# fan_rate group|loop WORK
fan_rate() {
	fan "$1" 2 && record "8 KiB to 16, $2" messages/s "$((got[messages] * 1000))" "${got[ms]}"
}

groups_turn() {
	local guest servers=()

	"$here/node" load "$who" || exit
	for guest in 2 3; do
		on "$guest" "$here/node load $who" </dev/null || exit
		on "$guest" "exec rds-fan serve 10.77.0.$guest" </dev/null &
		servers+=($!)
	done
	# The second of the two could find grown pools, so they change places each round.
	if fan loop 1; then
		((round % 2)) || fan_rate group "group send"
		fan_rate loop "loop of sends"
		((round % 2 == 0)) || fan_rate group "group send"
	fi
	kill "${servers[@]}"
	wait "${servers[@]}"
}

part_groups() {
	((${RDSIB_GUESTS:-0} >= 3)) || complain "this needs three guests" || return
	take_turns "$rounds" rdsib groups_turn
}
