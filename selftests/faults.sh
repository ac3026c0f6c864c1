# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Faults, and streams to run through them. A fault is undone when its case ends.
# A NODE argument is "here" or "peer", or for a fault, "both".
#
# A packet that soft-RoCE cannot route puts its queue pair in error, and on 6.12 so does one
# that a qdisc drops. If that is the queue pair for connection requests, the device never
# connects again. So a fault that takes routes away ends with renew_device, and a qdisc is
# added or deleted only while there is no session.
# shellcheck source=selftests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

patience=$((30 * RDSIB_TIME_SCALE))
declare -A marks=()
streams=()

here() {
	eval "$*"
}

# The counterpart of peer(), for a step that both nodes take at the same moment.
both() {
	peer "$@" &
	here "$@"
	wait $!
}

# pause MS: stretched on a slow kernel, as the module's timers are.
pause() {
	sleep "$(($1 * RDSIB_TIME_SCALE))e-3"
}

start_clock() {
	clock=${EPOCHREALTIME/./}
}

elapsed_ms() {
	echo $(((${EPOCHREALTIME/./} - clock) / 1000))
}

# measured NAME VALUE: for tools/dev/bench-faults. No test judges these.
measured() {
	diag "measured $1 $2"
}

# Counters

# mark NODE...: rise() counts from now.
mark() {
	local node name value

	for node; do
		while read -r name value; do
			marks[$node.$name]=$value
		done < <($node rdsctl stats)
	done
}

# rise NODE COUNTER...: their sum.
rise() {
	local name value values sum=0

	values=$($1 rdsctl stats "${@:2}")
	while read -r name value; do
		sum=$((sum + value - ${marks[$1.$name]}))
	done <<<"$values"
	echo "$sum"
}

# risen AMOUNT NODE COUNTER...: by at least that much.
risen() {
	(($(rise "${@:2}") >= $1))
}

# A receiver that is not yet or no longer there costs the stream's marks, hence no drop_no_port.
expect_no_harm() {
	local harm='^(fail_bad|rnr_errors|peer_restarts|drop_(cancel|peer|orphan|evict|partial))'
	local node name value values

	for node in here peer; do
		values=$($node rdsctl stats)
		while read -r name value; do
			[[ ! $name =~ $harm || $value == "${marks[$node.$name]}" ]] ||
				fail "$node: $name went from ${marks[$node.$name]} to $value"
		done <<<"$values"
	done
}

end_sessions() {
	(close_sessions) || fail_with_state
}

begin_case() {
	only_in_guests
	end_sessions
	defer end_sessions
	mark here peer
}

# await SECONDS COMMAND...: wait_for, which shows both nodes' state if it is in vain.
await() {
	(wait_for "$@") || fail_with_state
}

fail_with_state() {
	fail "line ${BASH_LINENO[1]}, with:
$(both 'rdsctl session show; rdma resource show qp | grep GSI' 2>&1)"
}

answered() {
	rdsctl ping -c 1 -W "$patience" "$RDSIB_PEER" >/dev/null
}

# runs_on DEVICE: whether the link to the peer does.
runs_on() {
	[[ $(rdsctl session show "$RDSIB_PEER" tos 0) =~ \ up\ +$1/ ]]
}

# stamp_log: new_log prints what this node's kernel logs from now on.
stamp_log() {
	log_stamp="rdsib selftest $EPOCHREALTIME"
	echo "$log_stamp" >/dev/kmsg
}

new_log() {
	dmesg | sed "1,/$log_stamp/d"
}

is_down() {
	[[ -z $(rdsctl session show "$RDSIB_PEER" tos 0 state up) ]]
}

# Streams

halt() {
	{ kill -KILL "$1" && wait "$1"; } 2>/dev/null || true
}

# start_end NODE ROLE [OPTION...]: sets $end, which names that rds-stream below.
start_end() {
	local addresses="$RDSIB_LOCAL $RDSIB_PEER" shell=(bash -c)

	if [[ $1 == peer ]]; then
		addresses="$RDSIB_PEER $RDSIB_LOCAL"
		read -ra shell <<<"$RDSIB_RSH"
	fi
	end=$(mktemp --suffix ".$1")
	defer rm "$end"
	"${shell[@]}" "echo \$\$; exec rds-stream --timeout $((4 * patience)) --progress 999999999 \
		${*:3} $2 $addresses" </dev/null >"$end" &
	defer halt $!
	end+=":$!"
}

# signal_end END SIGNAL
signal_end() {
	local log=${1%:*} pid

	read -r pid <"$log"
	"${log##*.}" kill "-$2" "$pid"
}

is_sending() {
	kill -0 "${1#*:}" || fail "a stream ended early"
	[[ $(<"${1%:*}") == *progress* ]]
}

# figure END sent|received NAME: from the summary of an end that has finished.
figure() {
	expect_match "$(<"${1%:*}")" "$2[a-z_=0-9 ]* $3=([0-9]+)"
	echo "${BASH_REMATCH[1]}"
}

# start_stream [OPTION...]: both ways at once.
start_stream() {
	local ours theirs

	start_end here both "$@"
	ours=$end
	start_end peer both "$@"
	theirs=$end
	streams+=("$ours $theirs")
	wait_for 30 is_sending "$ours"
	wait_for 30 is_sending "$theirs"
	flows
}

flows() {
	await 20 counter_reaches rx_messages $(($(counter rx_messages) + 20))
}

# stream_crosses_resets NODE...: each of them resets the link in turn.
stream_crosses_resets() {
	local node before

	# The pause leaves an emulated CPU some time for the commands below.
	start_stream --pause 10
	for node; do
		before=$(counter reconnects)
		$node rdsctl session reset >/dev/null
		await 10 counter_reaches reconnects $((before + 1))
		flows
	done
	finish_streams
}

# Every message that was sent has arrived whole, once and in order. Sets $gap_ms to the
# longest wait between two of them.
finish_streams() {
	local stream ends from to gap

	gap_ms=0
	for stream in "${streams[@]}"; do
		read -ra ends <<<"$stream"
		signal_end "${ends[1]}" TERM
		signal_end "${ends[0]}" TERM
		wait "${ends[0]#*:}"
		wait "${ends[1]#*:}"
		for from in 0 1; do
			to=${ends[1 - from]}
			expect_equal "$(figure "$to" received bytes)" \
				"$(figure "${ends[from]}" sent bytes)"
			gap=$(figure "$to" received longest_gap_ms)
			gap_ms=$((gap > gap_ms ? gap : gap_ms))
		done
	done
	streams=()
	expect_no_harm
}

# Faults

# cut_port PORT [ingress|egress]: this node's port loses all packets, or those going one way.
# Unlike "drop", "trap" tells the sender that all went well.
cut_port() {
	defer mend_port "$1"
	{
		[[ ${2-} == egress ]] || echo "filter add dev eth$1 ingress matchall action drop"
		[[ ${2-} == ingress ]] || echo "filter add dev eth$1 egress matchall action trap"
	} | tc -batch -
}

mend_port() {
	printf "filter del dev eth$1 %s\n" egress ingress | tc -batch -
}

# Call before any traffic.
prepare_spoiling() {
	both tc qdisc add dev eth1 root netem limit 100000
	defer both tc qdisc del dev eth1 root
	defer end_sessions
}

# Loss, reordering and duplication of what either node sends on its first port.
spoil_path() {
	local change=(both tc qdisc change dev eth1 root netem limit 100000)

	defer "${change[@]}"
	"${change[@]}" delay 1ms loss 2% reorder 5% duplicate 1%
}

# renew_device NODE PORT. On 6.1 a device that can no longer connect looks like any other.
renew_device() {
	$1 "rdma link del $provider$2 && guest-port $2"
}

# delete_device NODE PORT
delete_device() {
	defer "$1" "[[ -e /sys/class/infiniband/$provider$2 ]] || guest-port $2"
	$1 rdma link del "$provider$2"
}

add_device() {
	$1 rdma link add "$provider$2" type "$provider" netdev "eth$2"
}

# Both nodes move their first address to their second port.
# shellcheck disable=SC2016 # each node has its own values
move_addresses() {
	defer renew_device both 2
	defer renew_device both 1
	defer both 'ip address del $RDSIB_LOCAL/16 dev eth2 &&
		ip neighbour del $RDSIB_PEER dev eth2 && guest-port 1'
	both 'printf "%s\n" "address del $RDSIB_LOCAL/16 dev eth1" \
		"address add $RDSIB_LOCAL/16 dev eth2" \
		"neighbour replace $RDSIB_PEER lladdr 52:54:00:00:02:0${RDSIB_PEER##*.} dev eth2" |
		ip -batch -'
}

# admit NODE PREFIX: puts it on the node's allow list, until the case ends.
admit() {
	defer "$1" "! rdsctl allow show | grep -q '^$2\\b' || rdsctl allow del $2"
	$1 rdsctl allow add "$2"
}

# unload NODE
unload() {
	defer "$1" '[[ -e /sys/module/rdsib ]] || guest-load'
	$1 rmmod rdsib
}

# set_both NAME=VALUE...: sysctls under net.rds, on both nodes, until the case ends.
set_both() {
	local settings=("${@/#/net.rds.}") old

	old=$(sysctl "${settings[@]%=*}")
	old=${old// /}
	defer both sysctl -q "${old//$'\n'/ }"
	both sysctl -q "${settings[@]}"
}
