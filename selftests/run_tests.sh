#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Usage: run_tests.sh [NAME[:CASE]...]
#
# Runs the selftests, or those named, on this machine against RDSIB_PEER. In
# guests: selftests/vm/run selftests/run_tests.sh [NAME...]
# With :CASE, a test that is a script runs only that case.
# The tests cluster_* need four guests (selftests/vm/run -n 4), and run only if they are named.
#
# On two real machines, each with rdsib loaded and this checkout built at the same
# path, run it as root on one of them with these set:
#   RDSIB_LOCAL, RDSIB_PEER, RDSIB_DEV      IPv4 addresses and netdev, first port
#   RDSIB_LOCAL2, RDSIB_PEER2, RDSIB_DEV2   the same for a second port
#   RDSIB_LOCAL6, RDSIB_PEER6               IPv6 addresses, first port
#   RDSIB_PEER_MGMT                         the peer's address on another network
#   RDSIB_RSH                               runs a command there, with build/bin
#                                           on PATH: "ssh root@peer"
# An installed tree's run_kselftest.sh takes the same, and needs nothing on PATH.
#
# What ./left-out lists for RDSIB_PROVIDER or RDSIB_KERNEL is not run, and is named.
# RDSIB_TEST_TIMEOUT is each program's limit in seconds, times RDSIB_TIME_SCALE.
# Exits with 0 if all passed, 1 if any failed, and otherwise 4 if any was skipped.
set -uo pipefail
shopt -s nullglob extglob

cd "$(dirname "$0")/.." || exit
PATH=$PWD/build/bin:$PATH
limit=$((${RDSIB_TEST_TIMEOUT:-300} * ${RDSIB_TIME_SCALE:-1}))
programs=()
declare -A only_case left_out reasons

bail_out() {
	echo "Bail out! $*"
	exit 1
}

# "stream", "test_stream" and "test_stream.sh" are the same name.
short_name() {
	name=${1##*/}
	name=${name#test_}
	name=${name%.sh}
}

select_programs() {
	local wanted path found

	(($#)) || programs=(build/bin/test_!(cluster_*) selftests/test_!(cluster_*).sh)
	for wanted; do
		short_name "${wanted%:*}"
		[[ $wanted != *:* ]] || only_case[$name]=${wanted##*:}
		found=
		for path in "build/bin/test_$name" "selftests/test_$name.sh"; do
			[[ -e $path ]] && programs+=("$path") found=1
		done
		[[ $found ]] || bail_out "there is no test called $wanted"
	done
	((${#programs[@]})) || bail_out "there are no tests: run make tools"
}

read_left_out() {
	local where what reason test

	while read -r where what reason; do
		[[ ,$where, == *,@("${RDSIB_PROVIDER-}"|"${RDSIB_KERNEL-}"),* && $reason ]] || continue
		test=${what%%:*}
		[[ -e build/bin/test_$test || -e selftests/test_$test.sh ]] ||
			bail_out "selftests/left-out names $test, which is no test"
		[[ $what == *:* ]] || what+=':*'
		left_out[$test]+=${left_out[$test]:+ }${what#*:}
		reasons[$test]+="# Left out on $where: $what: $reason"$'\n'
	done < <(grep '^[^#]' selftests/left-out)
}

# Takes the tests that are left out whole off the list.
leave_out_programs() {
	local program kept=()

	for program in "${programs[@]}"; do
		short_name "$program"
		printf %s "${reasons[$name]-}"
		[[ ${left_out[$name]-} == '*' ]] || kept+=("$program")
	done
	programs=("${kept[@]}")
}

# timeout leads a process group: whatever the program leaves behind goes with it.
run_program() {
	timeout -k 10 "$limit" "$1" </dev/null 2>&1 &
	# shellcheck disable=SC2064
	trap "kill -KILL -- -$! 2>/dev/null" EXIT
	wait $!
}

indent() {
	local line

	while IFS= read -r line || [[ $line ]]; do
		printf '#   %s\n' "$line"
	done
}

[[ ${RDSIB_PEER-} ]] ||
	bail_out "RDSIB_PEER is not set: use make test, or describe two machines as this script says"
select_programs "$@"
read_left_out
log=$(mktemp)
trap 'rm -f "$log"' EXIT

echo "TAP version 13"
leave_out_programs
echo "1..${#programs[@]}"
number=0 total_passed=0 total_failed=0 total_skipped=0
for program in "${programs[@]}"; do
	short_name "$program"
	echo "# $program"
	SECONDS=0
	CASES=${only_case[$name]-${CASES-}} LEFT_OUT=${left_out[$name]-} run_program "$program" |
		tee "$log" | indent
	status=${PIPESTATUS[0]}
	read -r passed failed skipped fault < <(awk -v status="$status" -f selftests/tap.awk "$log")
	((++number, total_passed += passed, total_failed += failed, total_skipped += skipped))
	if ((failed)); then
		echo "not ok $number $name # ${fault:-$failed failed}, $SECONDS s"
	elif ((skipped)); then
		echo "ok $number $name # SKIP $skipped skipped"
	else
		echo "ok $number $name # $passed passed, $SECONDS s"
	fi
done
echo "# Totals: pass:$total_passed fail:$total_failed skip:$total_skipped"
exit $((total_failed ? 1 : total_skipped ? 4 : 0))
