# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For tests in shell. A case is a function: it runs in a subshell under "set -e",
# and so fails with its first failing command. End the script with
#
#	run_cases first_case second_case "case_with an argument"
#
# CASES="a b" in the environment picks some of them. Those that match a pattern in LEFT_OUT are
# not run: see ./left-out.
set -uo pipefail

: "${RDSIB_TIME_SCALE:=1}"
# In the guests, the RDMA device of port N is this name with N added.
# shellcheck disable=SC2034 # the tests use it
provider=${RDSIB_PROVIDER:-rxe}
# The programs that a case calls have cases of their own.
read -ra left_out <<<"${LEFT_OUT-}"
unset LEFT_OUT

tests_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# data/ links to the project's files that tests read, and an installed tree has copies there.
# shellcheck disable=SC2034 # the tests use it
data_dir=$tests_dir/data
# An installed tree has the programs beside the scripts, at the same path on both nodes.
if [[ -x $tests_dir/rdsctl ]]; then
	PATH=$tests_dir:$PATH
	RDSIB_RSH=${RDSIB_RSH:+$RDSIB_RSH PATH=$tests_dir:\$PATH;}
fi

diag() {
	printf '# %s\n' "${*//$'\n'/$'\n'# }" >&2
}

fail() {
	diag "$*"
	exit 1
}

# skip REASON: ends the case with kselftest's code for that.
skip() {
	diag "$*"
	exit 4
}

only_in_guests() {
	[[ ${RDSIB_GUEST-} ]] || skip "this takes devices or modules away, so it is for the guests"
}

# defer COMMAND...: runs it when the case ends, however it ends; last first.
defer() {
	deferred=("${*@Q}" "${deferred[@]}")
}

run_deferred() {
	local status=$? command

	set +e
	trap - ERR
	for command in "${deferred[@]}"; do
		eval "$command" || { diag "cleanup failed: $command" && status=1; }
	done
	exit "$status"
}

run_case() (
	deferred=()
	trap run_deferred EXIT
	# A command's own status 4 must not pass for a skip.
	trap 'fail "${BASH_SOURCE[0]##*/}:$LINENO: status $? from $BASH_COMMAND"' ERR
	set -eE
	shopt -s inherit_errexit
	"$@"
)

is_left_out() {
	local pattern

	for pattern in "${left_out[@]}"; do
		# shellcheck disable=SC2053 # a pattern
		[[ $1 != $pattern ]] || return 0
	done
	return 1
}

run_cases() {
	local number=0 failed=0 skipped=0 name kept=()

	# shellcheck disable=SC2086 # a list
	[[ -z ${CASES-} ]] || set -- $CASES
	for name; do
		is_left_out "$name" && echo "# left out: $name" || kept+=("$name")
	done
	set -- "${kept[@]}"
	echo "TAP version 13"
	echo "1..$#"
	for name; do
		# Not as a condition, where bash would ignore "set -e".
		# shellcheck disable=SC2086 # a name and its arguments
		run_case $name
		case $? in
		0) echo "ok $((++number)) $name" ;;
		4) echo "ok $((++number)) $name # SKIP" && skipped=1 ;;
		*) echo "not ok $((++number)) $name" && failed=1 ;;
		esac
	done
	exit $((failed ? 1 : skipped ? 4 : 0))
}

# expect_equal ACTUAL WANTED
expect_equal() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$1', wanted '$2'"
}

# expect_match TEXT REGEX
expect_match() {
	[[ $1 =~ $2 ]] || fail "line ${BASH_LINENO[0]}: '$2' is not in:"$'\n'"$1"
}

# expect_json JSON CONDITION: a condition in jq's language.
expect_json() {
	[[ $(jq "$2" <<<"$1") == true ]] ||
		fail "line ${BASH_LINENO[0]}: not true: $2"$'\n'"of: ${1:0:2000}"
}

# expect_status STATUS COMMAND...: leaves what it wrote to either stream in $output.
expect_status() {
	local status=0

	output=$(trap - ERR && "${@:2}" 2>&1) || status=$?
	((status == $1)) ||
		fail "line ${BASH_LINENO[0]}: status $status, not $1, from ${*:2}"$'\n'"$output"
}

# expect_passes COUNT COMMAND...: a test program passes that many cases, and skips none.
expect_passes() {
	expect_status 0 "${@:2}"
	[[ $output != *'# SKIP'* ]] || fail "$output"
	expect_equal "$(grep -c '^ok ' <<<"$output")" "$1"
}

# borrow TEST CASE...: runs those cases of another test.
borrow() {
	expect_passes $(($# - 1)) "test_$1" "${@:2}"
}

# wait_for SECONDS COMMAND...: until it succeeds. The limit stretches on a slow kernel.
wait_for() {
	local deadline=$((SECONDS + $1 * RDSIB_TIME_SCALE))

	until "${@:2}"; do
		((SECONDS <= deadline)) || fail "line ${BASH_LINENO[0]}: waited in vain for ${*:2}"
		sleep 0.1
	done
}

# peer COMMAND...: the words are joined into a shell command line, as with ssh.
peer() {
	$RDSIB_RSH "$*" </dev/null
}

# background COMMAND...: its pid is $!, and it is stopped when the case ends.
background() {
	# Through the function, $! would be a subshell whose death the peer never sees.
	if [[ $1 == peer ]]; then
		$RDSIB_RSH "${*:2}" </dev/null &
	else
		"$@" &
	fi
	defer stop $!
}

# background_ready COMMAND...: the same, and waits for it to print "ready".
background_ready() {
	local log

	log=$(mktemp)
	background "$@" >"$log"
	wait_for 60 is_ready $! "$log"
	rm "$log"
}

is_ready() {
	kill -0 "$1" || fail "it ended before it was ready"
	[[ $(<"$2") == ready ]]
}

stop() {
	kill "$1" 2>/dev/null || true
	wait "$1" 2>/dev/null || true
}

# counter NAME [peer]: a counter or a gauge of this node, or of the peer.
counter() {
	local line

	line=$(${2-} rdsctl stats "$1") && echo "${line#* }"
}

# counter_reaches NAME VALUE [peer]: for wait_for.
counter_reaches() {
	(($(counter "$1" "${3-}") >= $2))
}

# session_is STATE [ADDRESS]: for wait_for; by default of the session to RDSIB_PEER.
session_is() {
	[[ $(rdsctl session show "${2:-$RDSIB_PEER}" state "$1") ]]
}

# set_sysctl NAME VALUE [peer]: net.rds.NAME, until the case ends.
set_sysctl() {
	local old

	old=$(${3-} sysctl -n "net.rds.$1")
	defer ${3:+"$3"} sysctl -q "net.rds.$1=$old"
	${3-} sysctl -q "net.rds.$1=$2"
}

# forget_sessions: neither node has a session. An eviction drops what is queued, but
# a peer that owes something connects again; only a close ends it for both.
forget_sessions() {
	rdsctl session close force
	peer rdsctl session close force
	close_sessions
}

# close_sessions: in good order, on both nodes, since either may have a session that the other
# has yet to hear from. Each session is asked once. A second round is for new ones: a ping
# that crosses a close is answered in the session's next incarnation.
close_sessions() {
	for _ in 1 2; do
		close_present_sessions peer
		close_present_sessions
	done
	wait_for 10 no_sessions
	wait_for 10 no_sessions peer
}

close_present_sessions() {
	local present ended

	read -r present ended <<<"$(session_totals "${1-}")"
	((present)) || return 0
	${1-} rdsctl session close >/dev/null
	wait_for 10 sessions_have_ended $((ended + present)) "${1-}"
}

# session_totals [peer]: prints how many sessions there are, and how many have ended.
session_totals() {
	local name value present ended=0

	while read -r name value; do
		[[ $name == sessions ]] && present=$value || ended=$((ended + value))
	done < <(${1-} rdsctl stats sessions sessions_closed sessions_evicted)
	echo "$present $ended"
}

sessions_have_ended() {
	local present ended

	read -r present ended <<<"$(session_totals "$2")"
	((present == 0 || ended >= $1))
}

no_sessions() {
	[[ $(counter sessions "${1-}") == 0 ]]
}
