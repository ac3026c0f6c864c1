-- SPDX-License-Identifier: GPL-2.0
-- A Wireshark dissector for Documentation/protocol.rst over RoCEv2.

local rdsib = Proto("rdsib", "Reliable Datagram Sockets over RDMA")

local MAGIC, VERSION = "RDSI", 5
local HEADER_SIZE, CONTROL_MAX, PACKET_SIZE, COOKIE_SIZE = 32, 256, 12, 8
local MAX_MESSAGE, MIN_SEGMENT, MAX_FRAMED_READ = 16 * 1024 * 1024, 1024, 64 * 1024
local FIRST, BULK, COOKIE = 0x1, 0x2, 0x8
local FEATURE_NODE_ID = 0x10
local GROUP_PORT, MAX_RECEIPTS, ANNOUNCEMENT_SIZE = 1, 1024, 40

local LANES = { [0] = "control", "data" }
local REASONS = { [0] = "none", "MALFORMED", "VERSION", "DENIED", "BUSY", "CROSSED", "NO_SESSION",
	"TOKEN" }
local CODES = { "STALL", "UNSTALL", "STALL_PORTS", "UNSTALL_PORTS", "HEARTBEAT", "CLOSE_SESSION",
	"HELLO", "READY", "ACK", "GRANT_ASK", "GRANT", "SHRINK", "ADDRESSES", "OP_REQUEST",
	"OP_RESULT", "RECEIPTS" }
local TYPES = { "DATA", "ABORT", "NO_PORT", "RELEASE", "STEP", "RESULT", "FOLLOWER", "NOTE",
	"GROUP" }
local MESSAGE_TYPES = { DATA = true, FOLLOWER = true, GROUP = true }
local BODY_SIZES = { STEP = 56, RESULT = 16, NOTE = 56 }
local KINDS = { "READ", "WRITE", "FETCH_ADD", "COMPARE_SWAP" }
local NOTE_KINDS = { [0] = "TAKEN", "RESET", "RESET_DONE", "WATCH", "UNWATCH", "PORT", "JOIN",
	"LEAVE" }
local PORT_STATES = { [0] = "bound", "UNBOUND", "CLOSED", "EXITED", "LEFT" }

-- Fields. A layout is a list of them, each with its place.

local fields = {}

local function field(kind, name, ...)
	fields[name] = fields[name] or ProtoField[kind]("rdsib." .. name, name:match("[^.]*$"), ...)
	return fields[name]
end

local function number(name, offset, size, names)
	return { field("uint" .. size * 8, name, base.DEC, names), offset, size }
end

local function opaque(name, offset, size)
	return { field("uint" .. size * 8, name, base.HEX), offset, size }
end

local function flag(name, offset, mask)
	return { field("bool", name, 8, nil, mask), offset, 1 }
end

local function ip_address(name, offset)
	return { field("ipv6", name), offset, 16 }
end

local OFFER = { { field("string", "magic"), 0, 4 }, number("version", 4, 1) }
local REQUEST = {
	number("lane", 5, 1, LANES), number("tos", 6, 1), flag("second_path", 7, 0x1),
	opaque("incarnation", 8, 8), opaque("token", 16, 8), opaque("link_id", 24, 8),
}
local REPLY = { number("reject", 5, 1, REASONS), opaque("link_id", 8, 8) }
local CONTROL = {
	number("code", 0, 1, CODES), number("ack", 8, 8), number("ack_wanted", 16, 8),
	number("control_limit", 24, 4), number("data_limit", 28, 4),
}
local BODIES = {
	CLOSE_SESSION = { number("final_bufid", 32, 8) },
	HELLO = {
		opaque("incarnation", 32, 8), opaque("peer_incarnation", 40, 8),
		opaque("token", 48, 8), opaque("ack_addr", 56, 8), opaque("ack_rkey", 64, 4),
		number("packet_size", 68, 4), number("timeout_ms", 72, 4),
		flag("feature.paths", 79, 0x1), flag("feature.remote", 79, 0x2),
		flag("feature.atomics", 79, 0x4), flag("feature.no_port_cookie", 79, 0x8),
		flag("feature.node_id", 79, FEATURE_NODE_ID), flag("feature.framed_ops", 79, 0x20),
		flag("feature.receipts", 79, 0x40), flag("feature.presence", 79, 0x80),
	},
	GRANT_ASK = { number("asked", 32, 8) },
	GRANT = { number("granted", 32, 8) },
	SHRINK = { number("keep", 32, 8) },
	OP_REQUEST = {
		number("op.id", 32, 4), number("op.kind", 36, 1, KINDS), opaque("cookie", 40, 8),
		number("op.offset", 48, 8),
	},
	OP_RESULT = {
		number("op.id", 32, 4), number("op.refused", 36, 4), opaque("op.value", 40, 8),
	},
	RECEIPTS = { number("receipts.count", 32, 8) },
}
local NODE_ID = { opaque("node_id", 80, 8) }
local BUFFER = { opaque("op.addr", 56, 8), opaque("op.rkey", 64, 4) }
local TRANSFER = { number("op.length", 68, 4), number("op.rest", 72, 4) }
local OPERANDS = {
	READ = TRANSFER,
	WRITE = TRANSFER,
	FETCH_ADD = { opaque("op.value", 56, 8), opaque("op.mask", 64, 8) },
	COMPARE_SWAP = {
		opaque("op.value", 56, 8), opaque("op.mask", 64, 8), opaque("op.compare", 72, 8),
		opaque("op.compare_mask", 80, 8),
	},
}
local STALLED_PORTS = { field = field("uint16", "stall_port"), size = 2, least = 1 }
local LISTS = {
	STALL = STALLED_PORTS,
	UNSTALL = STALLED_PORTS,
	ADDRESSES = { field = field("ipv6", "address"), size = 16, least = 0 },
}
local FRAME = {
	number("bufid", 0, 8), number("ack", 8, 8), number("data_limit", 16, 4),
	number("barrier", 20, 4), number("bulk_length", 24, 2), flag("ack_now", 26, 0x1),
}
local PACKET = {
	number("type", 0, 1, TYPES), flag("first", 1, FIRST), flag("bulk", 1, BULK),
	flag("report", 1, 0x4), flag("has_cookie", 1, COOKIE), number("datalen", 2, 2),
	number("sendport", 4, 2), number("recvport", 6, 2), number("remaining", 8, 4),
	flag("receipt", 1, 0x10),
}
local NOTE = { number("note.kind", 0, 1, NOTE_KINDS), number("note.taken", 4, 4) }
local NOTE_PORT, NOTE_ID = number("note.port", 2, 2), number("note.id", 8, 8)
local NOTE_REASON = number("note.reason", 1, 1, PORT_STATES)
local NOTE_UNREAD = number("note.unread", 16, 4)
local NOTE_GROUP, NOTE_GROUP_PORT = ip_address("group", 24), number("group_port", 20, 2)
local NOTE_COOKIE, NOTE_MEMBER = opaque("cookie", 8, 8), ip_address("member", 40)
local NOTES = {
	RESET = { NOTE_ID },
	RESET_DONE = { NOTE_ID },
	WATCH = { NOTE_PORT, NOTE_ID },
	UNWATCH = { NOTE_PORT },
	PORT = { NOTE_REASON, NOTE_PORT, NOTE_ID, NOTE_UNREAD },
	JOIN = {
		NOTE_PORT, NOTE_COOKIE, NOTE_GROUP_PORT, number("note.tos", 22, 1), NOTE_GROUP,
		NOTE_MEMBER,
	},
	LEAVE = { NOTE_REASON, NOTE_PORT, NOTE_UNREAD, NOTE_GROUP_PORT, NOTE_GROUP },
}
local ANNOUNCEMENT = {
	number("group_port", 6, 2), ip_address("group", 8), ip_address("announcer", 24),
}
field("uint64", "receipts.refused")
field("uint16", "port")
field("uint32", "message_length")
field("uint64", "follows")
field("bytes", "payload")
field("uint64", "ack_word")
field("framenum", "part")
rdsib.fields = fields

local malformed = ProtoExpert.new("rdsib.malformed", "Malformed", expert.group.MALFORMED,
	expert.severity.ERROR)
local incomplete = ProtoExpert.new("rdsib.incomplete", "Part of this SEND was not captured",
	expert.group.REASSEMBLE, expert.severity.WARN)
rdsib.experts = { malformed, incomplete }

local function complain(tree, text)
	tree:add_proto_expert_info(malformed, text)
	return "[" .. text .. "]"
end

-- False if the bytes end before the layout does. They begin at its offset "from", or else at 0.
local function add_layout(tree, bytes, layout, from)
	for _, entry in ipairs(layout) do
		local offset = entry[2] - (from or 0)

		if offset + entry[3] > bytes:len() then
			return false
		end
		tree:add(entry[1], bytes:range(offset, entry[3]))
	end
	return true
end

local function has(flags, mask)
	return flags % (2 * mask) >= mask
end

local function show(pinfo, summary)
	pinfo.cols.protocol = "RDSIB"
	pinfo.cols.info = summary
end

-- Control packets and frames. Each function returns the text for the Info column.

local function dissect_list(tree, bytes, list)
	local count = (bytes:len() - HEADER_SIZE) / list.size

	if count % 1 ~= 0 or count < list.least then
		return false
	end
	for at = HEADER_SIZE, bytes:len() - 1, list.size do
		tree:add(list.field, bytes:range(at, list.size))
	end
	return true
end

-- The map has a bit for each of the latest messages, at its number modulo 1024.
local function dissect_refusals(tree, bytes)
	local count, map = bytes:range(HEADER_SIZE, 8):uint64(), HEADER_SIZE + 8

	if bytes:len() < map + MAX_RECEIPTS / 8 then
		return bytes:len() == map
	end
	for back = math.min(count:tonumber(), MAX_RECEIPTS), 1, -1 do
		local message = count - UInt64.new(back)
		local place = message:lower() % MAX_RECEIPTS
		local byte = bytes:range(map + math.floor(place / 8), 1)

		if has(byte:uint(), 2 ^ (place % 8)) then
			tree:add(fields["receipts.refused"], byte, message)
		end
	end
	return true
end

local function dissect_body(tree, bytes, code)
	if LISTS[code] then
		return dissect_list(tree, bytes, LISTS[code])
	end
	if not add_layout(tree, bytes, BODIES[code] or {}) then
		return false
	end
	if code == "HELLO" and has(bytes:range(79, 1):uint(), FEATURE_NODE_ID) then
		return add_layout(tree, bytes, NODE_ID)
	end
	if code == "RECEIPTS" then
		return dissect_refusals(tree, bytes)
	end
	if code ~= "OP_REQUEST" then
		return true
	end
	local operands = OPERANDS[KINDS[bytes:range(36, 1):uint()]]

	if operands == TRANSFER then
		add_layout(tree, bytes, BUFFER)
	end
	return operands and add_layout(tree, bytes, operands) and bytes:len() >= 88
end

local function dissect_control(tree, bytes)
	local code = CODES[bytes:range(0, 1):uint()]

	add_layout(tree, bytes, CONTROL)
	if not code then
		return complain(tree, "Unknown control code")
	end
	if bytes:len() > CONTROL_MAX or not dissect_body(tree, bytes, code) then
		return complain(tree, "Bad body of " .. code)
	end
	return code .. " ack=" .. tostring(bytes:range(8, 8):uint64())
end

local function obeys_tables(kind, flags, datalen, remaining, recvport)
	if has(flags, COOKIE) and not has(flags, FIRST) then
		return false
	end
	if BODY_SIZES[kind] then
		return kind ~= "NOTE" or datalen == 0
	end
	if kind == "GROUP" and recvport ~= GROUP_PORT then
		return false
	end
	if (kind == "FOLLOWER" or kind == "GROUP") and not has(flags, COOKIE) then
		return false
	end
	if MESSAGE_TYPES[kind] then
		return datalen + remaining <= MAX_MESSAGE and
			(remaining == 0 or datalen >= MIN_SEGMENT)
	end
	return kind and datalen == 0 and (remaining == 0 or kind == "RELEASE")
end

-- The bodies of STEP and RESULT are those of OP_REQUEST and OP_RESULT.

local function dissect_step(tree, body, datalen)
	local kind, length = KINDS[body:range(4, 1):uint()], body:range(36, 4):uint()

	add_layout(tree, body, BODIES.OP_REQUEST, HEADER_SIZE)
	add_layout(tree, body, OPERANDS[kind] or {}, HEADER_SIZE)
	if not kind or datalen ~= (kind == "WRITE" and length or 0) or
		(kind == "READ" and length > MAX_FRAMED_READ) then
		return complain(tree, "Bad step")
	end
	return string.format("STEP %s id=%d%s", kind, body:range(0, 4):uint(),
		OPERANDS[kind] == TRANSFER and " len=" .. length or "")
end

local function dissect_result(tree, body, datalen)
	add_layout(tree, body, BODIES.OP_RESULT, HEADER_SIZE)
	return string.format("RESULT id=%d %s", body:range(0, 4):uint(),
		body:range(4, 4):uint() ~= 0 and "refused" or "len=" .. datalen)
end

-- A note of an unknown kind is no violation.
local function dissect_note(tree, body)
	local kind = NOTE_KINDS[body:range(0, 1):uint()]
	local layout, summary = NOTES[kind] or {}, "NOTE " .. (kind or "?")

	add_layout(tree, body, NOTE)
	add_layout(tree, body, layout)
	for _, entry in ipairs(layout) do
		if entry == NOTE_PORT then
			tree:add(fields.port, body:range(2, 2)):set_hidden()
			summary = summary .. " port=" .. body:range(2, 2):uint()
		end
	end
	if layout[1] == NOTE_REASON then
		summary = summary .. " " .. (PORT_STATES[body:range(1, 1):uint()] or "?")
	end
	return summary
end

local BODY_DISSECTORS = { STEP = dissect_step, RESULT = dissect_result, NOTE = dissect_note }

-- Takes the next bytes of the packets or of the bulk. Gives their offset, if they are there.
local function consume(span, len)
	span.at = span.at + len
	return span.at <= span.stop and span.at - len
end

-- Returns nothing if the packet does not fit in its frame.
local function dissect_packet(frame_tree, bytes, packets, bulk)
	local start = consume(packets, PACKET_SIZE)

	if not start then
		return
	end
	local header = bytes:range(start, PACKET_SIZE)
	local kind, flags = TYPES[header:range(0, 1):uint()], header:range(1, 1):uint()
	local datalen, remaining = header:range(2, 2):uint(), header:range(8, 4):uint()
	local summary = string.format("%s %d > %d len=%d", kind or "?", header:range(4, 2):uint(),
		header:range(6, 2):uint(), datalen)
	local tree = frame_tree:add(header, summary)

	add_layout(tree, header, PACKET)
	if not BODY_SIZES[kind] then
		tree:add(fields.port, header:range(4, 2)):set_hidden()
		tree:add(fields.port, header:range(6, 2)):set_hidden()
	end
	local is_sound = obeys_tables(kind, flags, datalen, remaining, header:range(6, 2):uint())

	if not is_sound then
		summary = complain(tree, "Bad packet")
	elseif MESSAGE_TYPES[kind] and has(flags, FIRST) then
		tree:add(fields.message_length, datalen + remaining):set_generated()
	end
	if has(flags, COOKIE) then
		if not consume(packets, COOKIE_SIZE) then
			return
		end
		tree:add(kind == "FOLLOWER" and fields.follows or fields.cookie,
			bytes:range(start + PACKET_SIZE, COOKIE_SIZE))
	end
	if BODY_SIZES[kind] and is_sound then
		local body = consume(packets, BODY_SIZES[kind])

		if not body then
			return
		end
		summary = BODY_DISSECTORS[kind](tree, bytes:range(body, BODY_SIZES[kind]), datalen)
		tree:set_text(summary)
	end
	local payload

	if has(flags, BULK) then
		payload = consume(bulk, datalen)
	else
		payload = consume(packets, datalen + -datalen % 4)
	end
	if payload and datalen > 0 then
		tree:add(fields.payload, bytes:range(payload, datalen))
	end
	return payload and summary
end

local function dissect_frame(tree, bytes)
	local split = bytes:len() - bytes:range(24, 2):uint()
	local packets, bulk = { at = HEADER_SIZE, stop = split }, { at = split, stop = bytes:len() }
	local id, count, first = tostring(bytes:range(0, 8):uint64()), 0, "empty"

	add_layout(tree, bytes, FRAME)
	if split < HEADER_SIZE or (id == "0") ~= (bytes:len() == HEADER_SIZE) then
		return complain(tree, "Bad frame header")
	end
	while packets.at < packets.stop do
		local summary = dissect_packet(tree, bytes, packets, bulk)

		if not summary then
			return complain(tree, "A packet overruns its frame")
		end
		count = count + 1
		first = count == 1 and summary or first
	end
	if bulk.at ~= bulk.stop then
		return complain(tree, "Bulk is left over")
	end
	return string.format("Frame %s ack=%s %s%s", id, tostring(bytes:range(8, 8):uint64()),
		first, count > 1 and " and " .. count - 1 .. " more" or "")
end

-- A control code is never 0, and the top byte of a buffer id always is.
local function is_control(bytes)
	return bytes:range(0, 1):uint() ~= 0
end

local function dissect_send(tree, bytes)
	if bytes:len() < HEADER_SIZE then
		return complain(tree, "Short header")
	end
	return (is_control(bytes) and dissect_control or dissect_frame)(tree, bytes)
end

-- From wire packets to SENDs.

local SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY, WRITE_ONLY = 0, 1, 2, 4, 10
local UD_SEND_ONLY = 100
-- A frame's tag is immediate data, which Wireshark itself shows.
local UNTAGGED = { [3] = SEND_LAST, [5] = SEND_ONLY }
local PSN_RANGE = 2 ^ 24

local bth_opcode = Field.new("infiniband.bth.opcode")
local bth_padding = Field.new("infiniband.bth.padcnt")
local bth_qp = Field.new("infiniband.bth.destqp")
local bth_psn = Field.new("infiniband.bth.psn")

-- Our queue pairs, by address and number. Each holds its parts of SENDs, by sequence number.
local queue_pairs

function rdsib.init()
	queue_pairs = {}
end

local function queue_pair_key(address, qp)
	return tostring(address) .. " " .. qp
end

local function is_zero(bytes, offset, len)
	return bytes:raw(offset, len) == string.rep("\0", len)
end

-- For a capture that missed the handshake.
local function looks_like_ours(bytes)
	if bytes:len() < HEADER_SIZE then
		return false
	end
	if is_control(bytes) then
		return CODES[bytes:range(0, 1):uint()] and is_zero(bytes, 1, 7) and
			bytes:len() <= CONTROL_MAX
	end
	return bytes:len() >= HEADER_SIZE + PACKET_SIZE and not is_zero(bytes, 0, 8) and
		is_zero(bytes, 27, 5) and TYPES[bytes:range(HEADER_SIZE, 1):uint()]
end

-- Going by sequence numbers, retransmitted parts do no harm.
local function reassemble(tree, parts, psn)
	local chain, whole = {}, ByteArray.new()

	repeat
		local part = parts[(psn - #chain) % PSN_RANGE]

		if not part or (#chain > 0 and part.opcode == SEND_LAST) then
			return
		end
		table.insert(chain, 1, part)
	until part.opcode == SEND_FIRST
	for _, part in ipairs(chain) do
		tree:add(fields.part, part.number):set_generated()
		whole:append(part.bytes)
	end
	return whole:tvb("Whole frame")
end

local function dissect_part(tree, bytes, pinfo, parts, opcode)
	local psn = bth_psn().value

	parts[psn] = { opcode = opcode, number = pinfo.number, bytes = bytes:bytes() }
	if opcode ~= SEND_LAST then
		return "[Part of a frame]"
	end
	local whole = reassemble(tree, parts, psn)

	if whole then
		return dissect_send(tree, whole:range())
	end
	tree:add_proto_expert_info(incomplete)
	return "[End of an incomplete frame]"
end

local function is_ack_word(bytes)
	return bytes:len() == 16 and bytes:range(0, 8):uint64() == bytes:range(8, 8):uint64():bnot()
end

local function dissect_announcement(tvb, pinfo, root)
	if tvb:len() < ANNOUNCEMENT_SIZE or tvb:raw(0, #MAGIC) ~= MAGIC or
		tvb:range(4, 1):uint() ~= VERSION then
		return false
	end
	local bytes = tvb:range(0, ANNOUNCEMENT_SIZE)

	add_layout(root:add(rdsib, bytes), bytes, ANNOUNCEMENT)
	show(pinfo, "Announcement for group port " .. bytes:range(6, 2):uint())
	return true
end

local function dissect_payload(tvb, pinfo, root)
	if not bth_opcode() or tvb:len() == 0 then
		return false
	end
	if bth_opcode().value == UD_SEND_ONLY then
		return dissect_announcement(tvb, pinfo, root)
	end
	local opcode = UNTAGGED[bth_opcode().value] or bth_opcode().value
	local key = queue_pair_key(pinfo.dst, bth_qp().value)
	local is_cut = tvb:len() < tvb:reported_len()
	local bytes = tvb:range(0, tvb:len() - (tvb:len() % 4 == 0 and bth_padding().value or 0))
	local begins = opcode == SEND_FIRST or opcode == SEND_ONLY

	if not queue_pairs[key] and not (begins and looks_like_ours(bytes)) then
		return false
	end
	queue_pairs[key] = queue_pairs[key] or {}
	local tree = root:add(rdsib, bytes)

	if is_cut then
		tree:add_proto_expert_info(incomplete)
		show(pinfo, "[Cut short by the capture]")
	elseif opcode == SEND_ONLY then
		show(pinfo, dissect_send(tree, bytes))
	elseif opcode == SEND_FIRST or opcode == SEND_MIDDLE or opcode == SEND_LAST then
		show(pinfo, dissect_part(tree, bytes, pinfo, queue_pairs[key], opcode))
	elseif opcode == WRITE_ONLY and is_ack_word(bytes) then
		tree:add(fields.ack_word, bytes:range(0, 8))
		show(pinfo, "Ack word " .. tostring(bytes:range(0, 8):uint64()))
	else
		tree:add(fields.payload, bytes)
		show(pinfo, "Remote memory")
	end
	return true
end

rdsib:register_heuristic("infiniband.payload", dissect_payload)

-- The handshake. Wireshark offers no hook for a reject, so this looks at its fields afterwards.

local sources = { Field.new("ip.src"), Field.new("ipv6.src") }
local offers = {
	{
		name = "Request", layout = REQUEST, names = LANES, suffix = " lane",
		data = Field.new("infiniband.cm.req.ip_cm.private"),
		qp = Field.new("infiniband.cm.req.localqpn"),
	},
	{
		name = "Reply", layout = REPLY,
		data = Field.new("infiniband.cm.rep.private"),
		qp = Field.new("infiniband.cm.rep.localqpn"),
	},
	{
		name = "Reject", layout = REPLY, names = REASONS, suffix = "",
		data = Field.new("infiniband.cm.rej.private"),
	},
}

local function dissect_offer(root, bytes, offer)
	local tree, version = root:add(rdsib, bytes), bytes:range(4, 1):uint()
	local detail = offer.names and offer.names[bytes:range(5, 1):uint()]
	local source = sources[1]() or sources[2]()

	add_layout(tree, bytes, OFFER)
	if version ~= VERSION then
		return offer.name .. " of version " .. version
	end
	add_layout(tree, bytes, offer.layout)
	if offer.qp and source then
		local key = queue_pair_key(source.value, offer.qp().value)

		queue_pairs[key] = queue_pairs[key] or {}
	end
	return offer.name .. (detail and ": " .. detail .. offer.suffix or "")
end

function rdsib.dissector(_, pinfo, root)
	for _, offer in ipairs(offers) do
		local data = offer.data()

		if data and data.range:raw(0, #MAGIC) == MAGIC then
			show(pinfo, dissect_offer(root, data.range, offer))
		end
	end
end

register_postdissector(rdsib)
