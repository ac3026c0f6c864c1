// SPDX-License-Identifier: GPL-2.0
/* The codec. It checks all that can be checked without a session's state. */

#include "legacy/wire.h"

/* Each extension is a byte of its type, and then a body whose length follows from that. */
enum extension {
	EXTENSION_END,
	EXTENSION_VERSION,
	EXTENSION_USED_KEY,
	EXTENSION_COOKIE,
	EXTENSION_PATHS = 5,
	EXTENSION_GENERATION,
};

/* A connection's private data is the sender's address, the receiver's, and then this. */
struct greeting {
	__be16 version;
	__be16 minors;		/* a bit for each minor version of 4 that the sender speaks */
	u8 tos;
	u8 reserved[3];
	__be64 ack;
	__be32 credits;		/* not 0 if the sender wants flow control */
	__be32 mark;		/* Linux pads with zeros here, or on some machines leaves it out */
} __packed;

static_assert(sizeof(struct rdsib_legacy_wire_header) == 48);
static_assert(2 * sizeof(struct in6_addr) + sizeof(struct greeting) <= RDSIB_GREETING_ROOM);

/* This is the Internet checksum, so it is 0 for a header that is whole. */
static u16 header_checksum(const u8 *header)
{
	u32 sum = 0;
	size_t i;

	for (i = 0; i < sizeof(struct rdsib_legacy_wire_header); i += 2)
		sum += header[i] << 8 | header[i + 1];
	sum = (sum & U16_MAX) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

static u8 *put_word(u8 *to, u32 value)
{
	__be32 word = cpu_to_be32(value);

	memcpy(to, &word, sizeof(word));
	return to + sizeof(word);
}

static u32 get_word(const u8 *from)
{
	__be32 word;

	memcpy(&word, from, sizeof(word));
	return be32_to_cpu(word);
}

void rdsib_legacy_header_encode(void *dest, const struct rdsib_legacy_header *header)
{
	struct rdsib_legacy_wire_header *wire = dest;
	u8 *extension = wire->extensions;

	*wire = (struct rdsib_legacy_wire_header) {
		.seq = cpu_to_be64(header->seq),
		.ack = cpu_to_be64(header->ack),
		.len = cpu_to_be32(header->len),
		.sendport = cpu_to_be16(header->sendport),
		.recvport = cpu_to_be16(header->recvport),
		.flags = header->flags,
		.credits = header->credits,
	};
	if (header->has_used_key) {
		*extension++ = EXTENSION_USED_KEY;
		extension = put_word(extension, header->used_key);
	}
	if (header->has_cookie) {
		*extension++ = EXTENSION_COOKIE;
		put_word(put_word(extension, header->cookie), header->cookie >> 32);
	}
	wire->checksum = cpu_to_be16(header_checksum(dest));
}

/* An unknown type has an unknown length, so nothing behind it can be read. */
static void header_read_extensions(struct rdsib_legacy_header *header, const u8 *at, const u8 *end)
{
	static const u8 lengths[] = {
		[EXTENSION_VERSION] = 4, [EXTENSION_USED_KEY] = 4, [EXTENSION_COOKIE] = 8,
		[EXTENSION_PATHS] = 2, [EXTENSION_GENERATION] = 4,
	};
	u8 type;

	for (; at < end; at += lengths[type]) {
		type = *at++;
		if (type >= ARRAY_SIZE(lengths) || !lengths[type] || lengths[type] > end - at)
			return;
		if (type == EXTENSION_USED_KEY) {
			header->has_used_key = true;
			header->used_key = get_word(at);
		} else if (type == EXTENSION_COOKIE) {
			header->cookie = (u64)get_word(at + 4) << 32 | get_word(at);
			header->has_cookie = header->cookie;
		}
	}
}

/* @data is a whole SEND of @len bytes. A checksum of 0 stands for none. */
bool rdsib_legacy_header_decode(struct rdsib_legacy_header *header, const void *data, size_t len)
{
	const struct rdsib_legacy_wire_header *wire = data;

	if (len < sizeof(*wire) || (wire->checksum && header_checksum(data)))
		return false;
	*header = (struct rdsib_legacy_header) {
		.seq = be64_to_cpu(wire->seq),
		.ack = be64_to_cpu(wire->ack),
		.len = be32_to_cpu(wire->len),
		.sendport = be16_to_cpu(wire->sendport),
		.recvport = be16_to_cpu(wire->recvport),
		.flags = wire->flags,
		.credits = wire->credits,
	};
	header_read_extensions(header, wire->extensions, (const u8 *)(wire + 1));
	return header->len <= RDSIB_LEGACY_LONGEST &&
	       (!(header->flags & RDSIB_LEGACY_MAP) || header->len == RDSIB_LEGACY_MAP_BYTES);
}

static size_t address_size(const struct rdsib_link_setup *setup)
{
	return ipv6_addr_v4mapped(&setup->path.peer) ? sizeof(__be32) : sizeof(struct in6_addr);
}

static const u8 *address_bytes(const struct in6_addr *addr, size_t size)
{
	return addr->s6_addr + sizeof(*addr) - size;
}

/*
 * Returns the length. It acks nothing, since a peer that has restarted would take the ack for
 * one of its new messages. The mark keeps two nodes that both run rdsib from speaking this.
 */
u8 rdsib_legacy_greeting_encode(const struct rdsib_link_setup *setup, bool reply, void *data)
{
	size_t size = address_size(setup);
	struct greeting *greeting = data + 2 * size;

	memcpy(data, address_bytes(&setup->path.local, size), size);
	memcpy(data + size, address_bytes(&setup->path.peer, size), size);
	*greeting = (struct greeting) {
		.version = cpu_to_be16(setup->version),
		.minors = cpu_to_be16(BIT(0) | BIT(1)),
		.tos = setup->request.tos,
		.credits = cpu_to_be32(reply && setup->credits ? RDSIB_LEGACY_MIN_RING : 0),
		.mark = cpu_to_be32(RDSIB_MAGIC),
	};
	return 2 * size + sizeof(*greeting);
}

/* Returns the version to speak, or 0. They all have one format, but 3.1 knows no TOS. */
static u16 greeting_version(const struct greeting *greeting, bool reply)
{
	u16 version = be16_to_cpu(greeting->version), minors = be16_to_cpu(greeting->minors);

	if (version == RDSIB_LEGACY_3_1)
		return version;
	if (version >> 8 != RDSIB_LEGACY_4_0 >> 8)
		return 0;
	if (reply)
		return version <= RDSIB_LEGACY_4_1 ? version : 0;
	return minors & BIT(1) ? RDSIB_LEGACY_4_1 : minors & BIT(0) ? RDSIB_LEGACY_4_0 : 0;
}

/* Linux goes by the addresses in here. We go by rdma_cm's, so a request must repeat those. */
bool rdsib_legacy_greeting_decode(struct rdsib_link_setup *setup, bool reply, const void *data,
				  size_t len)
{
	size_t size = address_size(setup);
	struct greeting greeting = {};

	if (len < 2 * size + offsetof(struct greeting, mark))
		return false;
	memcpy(&greeting, data + 2 * size, min(len - 2 * size, sizeof(greeting)));
	setup->version = greeting_version(&greeting, reply);
	setup->credits = be32_to_cpu(greeting.credits);
	if (!setup->version || greeting.mark == cpu_to_be32(RDSIB_MAGIC))
		return false;
	if (reply)
		return true;
	setup->request.tos = greeting.tos;
	return !memcmp(data, address_bytes(&setup->path.peer, size), size) &&
	       !memcmp(data + size, address_bytes(&setup->path.local, size), size);
}
