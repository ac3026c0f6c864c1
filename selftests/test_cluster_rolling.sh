#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Three guests move from Linux's own RDS to rdsib one at a time, and back. Meanwhile the other
# two keep a checksummed stream going both ways, and lose nothing.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

guests=(1 2 3)

address_of() {
	echo "${RDSIB_LOCAL%.*}.$1"
}

# on_all COMMAND...: at the same time.
on_all() {
	local guest pid pids=()

	for guest in "${guests[@]}"; do
		on "$guest" "$*" </dev/null &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
}

# start_half GUEST OTHER OPTION...: adds its "LOG:PID" to $halves, as start_end names an end.
start_half() {
	local log

	log=$(mktemp --suffix ".$1")
	defer rm "$log"
	on "$1" "echo \$\$; exec rds-stream --timeout $patience ${*:3} both \
		$(address_of "$1") $(address_of "$2")" </dev/null >"$log" &
	defer halt $!
	halves+=("$log:$!")
}

# start_exchange GUEST GUEST OPTION...: each pair has a port of its own.
start_exchange() {
	start_half "$1" "$2" --port $((4000 + $1 + $2)) "${@:3}"
	start_half "$2" "$1" --port $((4000 + $1 + $2)) "${@:3}"
}

stop_half() {
	local log=${1%:*} pid

	read -r pid <"$log"
	on "${log##*.}" kill "$pid" </dev/null
}

# rds-stream succeeds only if every message came whole, once and in order.
finish_exchanges() {
	local i

	for i in "${!halves[@]}"; do
		wait "${halves[i]#*:}"
	done
	for i in "${!halves[@]}"; do
		expect_equal "$(figure "${halves[i]}" received bytes)" \
			"$(figure "${halves[i ^ 1]}" sent bytes)"
	done
}

# all_hear GUEST OTHER...
all_hear() {
	local other halves=()

	for other in "${@:2}"; do
		start_exchange "$1" "$other" --count 20
	done
	finish_exchanges
}

progress_of() {
	grep -c progress "${1%:*}"
}

has_passed() {
	(($(progress_of "$1") > $2))
}

# expect_protocols GUEST: of its sessions, if it runs rdsib.
expect_protocols() {
	local other wanted sessions

	sessions=$(on "$1" rdsctl -j session show </dev/null)
	for other in "${@:2}"; do
		wanted=linux-
		! on "$other" test -d /sys/module/rdsib </dev/null || wanted=rdsib-5
		expect_json "$sessions" "map(select(.peer == \"$(address_of "$other")\") |
			.protocol | startswith(\"$wanted\")) == [true]"
	done
}

all_run_linux() {
	only_in_guests
	on_all guest-rds linux
	all_hear 1 2 3
}

# moves GUEST MODULE. Each case goes on from the one before.
moves() {
	local others halves=() half

	only_in_guests
	read -ra others <<<"${guests[*]/$1/}"
	start_exchange "${others[@]}" --pause 20 --progress 5
	for half in "${halves[@]}"; do
		wait_for 30 is_sending "$half"
	done

	on "$1" guest-rds "$2" </dev/null
	all_hear "$1" "${others[@]}"
	if [[ $2 == linux ]]; then
		on "$1" test -d /sys/module/rds_rdma </dev/null
	else
		expect_protocols "$1" "${others[@]}"
	fi

	for half in "${halves[@]}"; do
		wait_for 10 has_passed "$half" "$(progress_of "$half")"
		stop_half "$half"
	done
	finish_exchanges
}

[[ -z ${RDSIB_GUEST-} ]] ||
	trap "on_all 'guest-rds rdsib && rdsctl session close force >/dev/null'" EXIT
run_cases all_run_linux "moves "{1,2,3}" mixed" "moves "{1,2,3}" linux"
