#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The Wireshark dissector, on a capture of the modules and of rds-peer, which keeps to IPv4.
# tshark is slow to start, so the first case runs it once, and the others read its output.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck disable=SC2016 # jq has variables too
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/lib.sh"

dissector=$data_dir/rdsib.lua
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# With its headers, longer than a wire packet; and not a multiple of 4.
text=$(seq -s , 1039)
fields=(ipv6.src _ws.col.Info _ws.lua.error infiniband.bth.{opcode,psn}
	rdsib.{magic,version,lane,tos,reject,link_id,incarnation,code,packet_size,timeout_ms}
	rdsib.{stall_port,asked,granted,final_bufid,op.kind,op.length,op.value,cookie,ack_word}
	rdsib.{feature.no_port_cookie,feature.node_id,node_id,feature.framed_ops}
	rdsib.{op.id,op.refused,follows,feature.receipts,feature.presence,receipt}
	rdsib.{receipts.count,receipts.refused,note.kind,note.port,note.reason,group,group_port,member}
	rdsib.{bufid,type,recvport,message_length,payload,part,malformed,incomplete})

echo_text() {
	rds-example-send "$RDSIB_LOCAL" "$RDSIB_PEER" 4002 "$1" >/dev/null
}

ping_on_older_link() {
	rdsctl ping -c 1 -Q 8 "$RDSIB_PEER6" >/dev/null
}

# This node's module must not answer for rds-peer when the other calls back.
play_peer() {
	local before

	rdsctl allow add "$RDSIB_PEER6"
	defer rdsctl allow del "$RDSIB_PEER6"
	defer peer rdsctl session close force
	before=$(counter fail_bad_frame peer)
	expect_status 0 rds-peer good_{abort_and_release,ack_words,stalls_the_module} \
		good_{close_from_either_end,remote_operations,no_port_returns_the_cookie} \
		good_{node_id_outlasts_sessions,framed_write,refused_write_drops_its_follower} \
		bad_{requests,frame_headers,step_lengths}
	echo $(($(counter fail_bad_frame peer) - before)) >"$work/bad_frames"
}

# A member watches the peer's, and asks for receipts: from the group, and from an empty port.
talk_in_a_group() {
	local join="import socket, struct, sys, time
def name(host, port):
    return struct.pack('=H', socket.AF_INET) + struct.pack('!H4s8x', port, socket.inet_aton(host))
sock = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
sock.bind((sys.argv[1], 4003))
sock.setsockopt(socket.SOL_RDS, 0x1b01, name('239.77.0.1', 7000))
"

	background peer /usr/bin/python3 -c "${join@Q}'time.sleep(600)'" "$RDSIB_PEER"
	timeout $((30 * RDSIB_TIME_SCALE)) /usr/bin/python3 -c "$join
sock.setsockopt(socket.SOL_RDS, 0x1b03, name(sys.argv[2], 4003))
while not sock.getsockopt(socket.SOL_RDS, 0x1b05, 1024):
    time.sleep(0.1)
for to in ('239.77.0.1', 7000), (sys.argv[2], 4004):
    sock.sendmsg([b'to all'], [(socket.SOL_RDS, 10, struct.pack('QQ', 0, 0x100))], 0, to)
    sock.recvmsg(0, 64)" "$RDSIB_LOCAL" "$RDSIB_PEER"
}

make_traffic() {
	background peer rds-stream receive "$RDSIB_PEER6" "$RDSIB_LOCAL6" >/dev/null
	rds-stream --sizes 30001 --count 1 send "$RDSIB_LOCAL6" "$RDSIB_PEER6" >/dev/null
	echo_text "$text"
	ping_on_older_link
	# After that ping, since every session carries the joins.
	run_case talk_in_a_group
	# As a case of its own, so that the allow list is empty again for the last message.
	run_case play_peer
	echo_text "the capture's end"
}

capture_is_dissected() {
	local capturing

	only_in_guests
	forget_sessions
	defer forget_sessions
	set_sysctl peer_timeout_ms 123456 peer
	set_sysctl packet_size 16384
	# The window starts at this cap, so that even a link's first frame may be a full one.
	set_sysctl data_send_window 1
	background peer rds-example-echo "$RDSIB_PEER" 4002
	wait_for 10 peer 'rdsctl socket show port 4002 | grep -q 4002'
	ping_on_older_link

	background tcpdump -Z root -i "$RDSIB_DEV" -s 4300 -B 16384 -U --immediate-mode \
		-w "$work/capture" udp port 4791 2>"$work/log"
	capturing=$!
	wait_for 20 grep -q listening "$work/log"
	make_traffic
	wait_for 10 grep -q "the capture's end" "$work/capture"
	stop "$capturing"
	[[ -z ${RDSIB_OUT-} ]] || cp "$work/capture" "$RDSIB_OUT/rdsib.pcap"

	tshark -n -X "lua_script:$dissector" -r "$work/capture" -Y 'rdsib || _ws.lua.error' \
		-T json "${fields[@]/#/-e}" >"$work/raw" 2>"$work/log" || fail "$(<"$work/log")"
	jq -c 'map(._source.layers | with_entries(.key |= ltrimstr("rdsib.")))' "$work/raw" \
		>"$work/packets"
	expect 'length > 0 and all(."_ws.lua.error" == null and .incomplete == null)'
}

# expect CONDITION [JQ_OPTION...]: of the list of packets, in which each field is a list.
expect() {
	jq -e "${@:2}" 'def values(field): [.[] | field // [] | .[]];
		def set(field): values(field) | unique;
		def modules: map(select(."ipv6.src"));
		def from($address): map(select(."ipv6.src" == [$address]));
		def says($text): any(."_ws.col.Info"[0] | test($text));'"$1" "$work/packets" \
		>/dev/null || fail "line ${BASH_LINENO[0]}: not true: $1"
}

handshake() {
	expect 'modules | map(select(.magic)) | .[0:4] as [$ask, $reply, $second] |
		$ask.lane == ["0"] and $ask.tos == ["0"] and $reply.reject == ["0"] and
		$second.lane == ["1"] and $second.link_id == $reply.link_id and
		$second.link_id != $ask.link_id'
	expect 'says("^Reject: MALFORMED") and says("^Reject: VERSION") and
		says("^Request of version 6")'
}

hello() {
	expect 'from($here) | map(select(.code == ["7"]))[0] as $hello |
		$hello.packet_size == ["16384"] and
		$hello.incarnation == map(select(.lane))[0].incarnation' --arg here "$RDSIB_LOCAL6"
	expect 'from($peer) | set(.timeout_ms) == ["123456"]' --arg peer "$RDSIB_PEER6"
}

node_ids() {
	expect 'modules | map(select(.code == ["7"])) | all(.node_id and
		(."feature.node_id" + ."feature.no_port_cookie" | all(. == "1" or . == "True")))'
	expect '(modules | set(.node_id) | length == 2) and
		set(.node_id) - (modules | set(.node_id)) == ["0x0123456789abcdef"]'
	# Otherwise rds-peer does not offer the feature, and its HELLO is the shorter one.
	expect 'any(.code == ["7"] and .node_id == null and .malformed == null)'
}

returned_cookie() {
	expect 'map(select(.type == ["3"])) | set(.cookie) == ["0x1122334455667788"]'
}

control_packets() {
	expect '[1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 14, 15] - (set(.code) | map(tonumber)) == []'
	expect 'set(.stall_port) == ["7000"] and set(.final_bufid) == ["1"] and
		set(.asked) == ["1048576"] and set(.granted) == ["1048576"]'
	expect 'set(.ack_word) | any(. != "0")'
}

remote_operations() {
	expect 'map(select(.code)) | set(."op.kind") == ["1", "2", "3"] and
		set(."op.length") == ["4096"] and (set(.cookie) | length == 1) and
		(set(."op.value") | index("0x0101010101010106"))'
	expect 'says("^Remote memory")'
}

framed_operations() {
	expect 'modules | map(select(.code == ["7"])) |
		all(."feature.framed_ops" | . == ["1"] or . == ["True"])'
	expect 'map(select(.type == ["5", "7"])) | set(."op.length") == ["1001", "1002"] and
		all(.follows == ."op.id" and .message_length == ["10"] and .malformed == null)'
	expect 'map(select(.type == ["6"])) | set(."op.refused") == ["0", "1"] and
		(set(."op.value") | index("0x0101010101010101")) and any(.payload == ["01" * 1001])'
	expect 'says("STEP READ id=1 len=1001$") and says("STEP FETCH_ADD id=2$") and
		says("RESULT id=1 len=1001$") and says("RESULT id=0 refused$")'
}

receipts() {
	expect 'modules | map(select(.code == ["7"])) |
		all(."feature.receipts" + ."feature.presence" | . == ["1", "1"] or . == ["True", "True"])'
	expect 'map(select(.receipt // [] | any(. == "1" or . == "True"))) | length >= 2'
	expect 'map(select(.code == ["16"]) | [."receipts.count", ."receipts.refused"]) | unique ==
		[[["1"], null], [["2"], ["1"]]]'
}

notes_and_groups() {
	expect '["3", "5", "6", "7"] - set(."note.kind") == [] and set(."note.port") == ["4003"]'
	expect 'set(.group) == ["::ffff:239.77.0.1"] and set(.group_port) == ["7000"] and
		set(.member) == ($hosts | split(" ") | map("::ffff:" + .) | sort)' \
		--arg hosts "$RDSIB_LOCAL $RDSIB_PEER"
	expect '(map(select(.type | index("9")))[0]) as $sent | ($sent.recvport | index("1")) and
		$sent.message_length == ["6"] and
		$sent.cookie - (map(select(.member)) | set(.cookie)) == []'
}

frames_are_reassembled() {
	expect 'modules | map(select(.message_length | index("30001")))[0].part | length == 4'
	expect 'map(select(.recvport == ["4002"]))[0] |
		(.part | length) == 2 and .payload == [$hex]' \
		--arg hex "$(printf %s "$text" | od -An -v -tx1 | tr -d ' \n')"
	expect '["1", "2", "4"] - set(.type) == []'
}

link_without_its_handshake() {
	expect 'modules | (set(.tos) | index("8") | not) and says("^Frame 2 .* DATA [0-9]+ > 0 ")'
}

# It finds fault with as many frames as the module did, and with none that a module sent.
malformed_frames() {
	expect 'map(select(.malformed)) | modules == [] and
		(unique_by(."infiniband.bth.psn") | length) == $count and $count > 0' \
		--argjson count "$(<"$work/bad_frames")"
}

run_cases capture_is_dissected handshake hello node_ids returned_cookie control_packets \
	remote_operations framed_operations receipts notes_and_groups frames_are_reassembled \
	link_without_its_handshake malformed_frames
