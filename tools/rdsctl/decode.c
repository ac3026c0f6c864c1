// SPDX-License-Identifier: GPL-2.0
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/rdsib.h>
#include <linux/rdsib_netlink.h>
#include <stdlib.h>
#include <string.h>

#include "address.h"
#include "decode.h"
#include "output.h"
#include "rdsctl.h"

#define FIELD(type_, key_, ...) { .type = (type_), .key = (key_), .kind = __VA_ARGS__ }

const char *const session_states[] = {
	[RDSIB_SESSION_STATE_IDLE] = "idle",
	[RDSIB_SESSION_STATE_WAITING] = "waiting",
	[RDSIB_SESSION_STATE_CONNECTING] = "connecting",
	[RDSIB_SESSION_STATE_SYNCING] = "syncing",
	[RDSIB_SESSION_STATE_UP] = "up",
	[RDSIB_SESSION_STATE_CLOSING] = "closing",
	[RDSIB_SESSION_STATE_CLOSED] = "closed",
	[RDSIB_SESSION_STATE_LOCAL] = "local",
	NULL
};

static const char *const notice_kinds[] = {
	[RDSIB_NOTICE_KIND_STATE] = "state",
	[RDSIB_NOTICE_KIND_PEER_RESTARTED] = "peer_restarted",
	[RDSIB_NOTICE_KIND_PEER_STALL] = "peer_stall",
	[RDSIB_NOTICE_KIND_PEER_UNSTALL] = "peer_unstall",
	[RDSIB_NOTICE_KIND_LOCAL_STALL] = "local_stall",
	[RDSIB_NOTICE_KIND_LOCAL_UNSTALL] = "local_unstall",
	NULL
};

static const char *const down_reasons[] = {
	"none",
	[RDSIB_DOWN_UNBOUND] = "unbound",
	[RDSIB_DOWN_CLOSED] = "closed",
	[RDSIB_DOWN_EXITED] = "exited",
	[RDSIB_DOWN_LEFT] = "left",
	[RDSIB_DOWN_UNREACHABLE] = "unreachable",
	[RDSIB_DOWN_RESTARTED] = "restarted",
	[RDSIB_DOWN_UNSUPPORTED] = "unsupported",
	NULL
};

static const struct field value_fields[] = {
	FIELD(RDSIB_A_VALUE_NAME, "name", AS_TEXT),
	FIELD(RDSIB_A_VALUE_VALUE, "value", AS_NUMBER),
	{}
};

const struct field node_fields[] = {
	FIELD(RDSIB_A_NODE_VERSION, "version", AS_TEXT),
	FIELD(RDSIB_A_NODE_PROTOCOL, "protocol", AS_NUMBER),
	FIELD(RDSIB_A_NODE_LISTEN_PORT, "listen_port", AS_NUMBER),
	FIELD(RDSIB_A_NODE_LISTENING, "listening", AS_FLAG),
	FIELD(RDSIB_A_NODE_COUNTER, "counter", AS_VALUES),
	FIELD(RDSIB_A_NODE_GAUGE, "gauge", AS_VALUES),
	{}
};

const struct field adapter_fields[] = {
	FIELD(RDSIB_A_ADAPTER_NAME, "name", AS_TEXT),
	FIELD(RDSIB_A_ADAPTER_OBJECTION, "objection", AS_TEXT),
	FIELD(RDSIB_A_ADAPTER_SPENT, "spent", AS_TEXT),
	{}
};

static const struct field path_fields[] = {
	FIELD(RDSIB_A_PATH_LOCAL, "local", AS_ADDRESS),
	FIELD(RDSIB_A_PATH_PEER, "peer", AS_ADDRESS),
	FIELD(RDSIB_A_PATH_ACTIVE, "active", AS_FLAG),
	FIELD(RDSIB_A_PATH_DEVICE, "device", AS_TEXT),
	FIELD(RDSIB_A_PATH_DEVICE_PORT, "device_port", AS_NUMBER),
	{}
};

#define SESSION_SUMMARY_FIELDS							\
	FIELD(RDSIB_A_SESSION_LOCAL, "local", AS_ADDRESS),			\
	FIELD(RDSIB_A_SESSION_PEER, "peer", AS_ADDRESS),			\
	FIELD(RDSIB_A_SESSION_TOS, "tos", AS_NUMBER),				\
	FIELD(RDSIB_A_SESSION_SCOPE, "scope", AS_NUMBER),			\
	FIELD(RDSIB_A_SESSION_STATE, "state", AS_NAMED, .names = session_states),	\
	FIELD(RDSIB_A_SESSION_FAILURE, "failure", AS_TEXT),			\
	FIELD(RDSIB_A_SESSION_FAILURE_TEXT, "failure_text", AS_TEXT)

const struct field session_fields[] = {
	SESSION_SUMMARY_FIELDS,
	FIELD(RDSIB_A_SESSION_FAILURE_MS, "failure_ms", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_PROTOCOL, "protocol", AS_TEXT),
	FIELD(RDSIB_A_SESSION_PATH, "path", AS_OBJECTS, .fields = path_fields),
	FIELD(RDSIB_A_SESSION_HEARD_MS, "heard_ms", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_RTT_US, "rtt_us", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_QUEUED_BYTES, "queued_bytes", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_UNACKED_BYTES, "unacked_bytes", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_SEND_CREDITS, "send_credits", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_RECV_BUFFERS, "recv_buffers", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_PACKET_SIZE, "packet_size", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_STALLED_COUNT, "stalled_count", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_STALLED_PORT, "stalled_port", AS_NUMBERS),
	FIELD(RDSIB_A_SESSION_STALLED_ALL, "stalled_all", AS_FLAG),
	FIELD(RDSIB_A_SESSION_RECONNECTS, "reconnects", AS_NUMBER),
	FIELD(RDSIB_A_SESSION_COUNTER, "counter", AS_VALUES),
	{}
};

const struct field notice_fields[] = {
	SESSION_SUMMARY_FIELDS,
	FIELD(RDSIB_A_SESSION_NOTICE, "notice", AS_NAMED, .names = notice_kinds),
	FIELD(RDSIB_A_SESSION_PORT, "port", AS_NUMBER),
	{}
};

const struct field matched_fields[] = {
	FIELD(RDSIB_A_SESSION_MATCHED, "matched", AS_NUMBER),
	{}
};

const struct field socket_fields[] = {
	FIELD(RDSIB_A_SOCKET_INODE, "inode", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_UID, "uid", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_LOCAL, "local", AS_ADDRESS),
	FIELD(RDSIB_A_SOCKET_LOCAL_PORT, "local_port", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_PEER, "peer", AS_ADDRESS),
	FIELD(RDSIB_A_SOCKET_PEER_PORT, "peer_port", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_TOS, "tos", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_RECV_BYTES, "recv_bytes", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_RECV_MEMORY, "recv_memory", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_SEND_BYTES, "send_bytes", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_RCVBUF, "rcvbuf", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_SNDBUF, "sndbuf", AS_NUMBER),
	FIELD(RDSIB_A_SOCKET_STALLED, "stalled", AS_FLAG),
	{}
};

const struct field allow_fields[] = {
	FIELD(RDSIB_A_ALLOW_ADDRESS, "address", AS_ADDRESS),
	FIELD(RDSIB_A_ALLOW_PREFIX_LEN, "prefix_len", AS_NUMBER),
	{}
};

const struct field member_fields[] = {
	FIELD(RDSIB_A_MEMBER_GROUP, "group", AS_ADDRESS),
	FIELD(RDSIB_A_MEMBER_GROUP_PORT, "group_port", AS_NUMBER),
	FIELD(RDSIB_A_MEMBER_ADDRESS, "address", AS_ADDRESS),
	FIELD(RDSIB_A_MEMBER_PORT, "port", AS_NUMBER),
	FIELD(RDSIB_A_MEMBER_SCOPE, "scope", AS_NUMBER),
	FIELD(RDSIB_A_MEMBER_LOCAL, "local", AS_ADDRESS),
	FIELD(RDSIB_A_MEMBER_TOS, "tos", AS_NUMBER),
	FIELD(RDSIB_A_MEMBER_REASON, "reason", AS_NAMED, .names = down_reasons),
	{}
};

static const struct field group_fields[] = {
	FIELD(CTRL_ATTR_MCAST_GRP_NAME, "name", AS_TEXT),
	FIELD(CTRL_ATTR_MCAST_GRP_ID, "id", AS_NUMBER),
	{}
};

const struct field family_fields[] = {
	FIELD(CTRL_ATTR_FAMILY_ID, "id", AS_NUMBER),
	FIELD(CTRL_ATTR_MCAST_GROUPS, "groups", AS_INDEXED, .fields = group_fields),
	{}
};

static _Noreturn void malformed(const struct field *field)
{
	errx(EXIT_FAILURE, "the kernel sent a malformed \"%s\"", field->key);
}

static uint64_t read_number(const struct nlattr *attr, const struct field *field)
{
	switch (mnl_attr_get_payload_len(attr)) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attr);
	case sizeof(uint16_t):
		return mnl_attr_get_u16(attr);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attr);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attr);
	}
	malformed(field);
}

static struct address read_address(const struct nlattr *attr, const struct field *field)
{
	struct address address = {};

	if (mnl_attr_get_payload_len(attr) != sizeof(address.ip))
		malformed(field);
	memcpy(&address.ip, mnl_attr_get_payload(attr), sizeof(address.ip));
	return address;
}

static const char *read_name(const struct nlattr *attr, const struct field *field)
{
	const char *const *name = field->names;

	for (uint64_t number = read_number(attr, field); number && *name; number--)
		name++;
	return *name ?: "unknown";
}

static json_object *decode_payload(const void *payload, size_t length, const struct field *fields);

static json_object *decode_nest(const struct nlattr *nest, const struct field *fields)
{
	return decode_payload(mnl_attr_get_payload(nest), mnl_attr_get_payload_len(nest), fields);
}

static void add_value(json_object *object, const struct nlattr *attr, const struct field *field)
{
	json_object *pair = decode_nest(attr, value_fields);

	if (!get(pair, "name"))
		malformed(field);
	if (!get(object, field->key))
		json_object_object_add(object, field->key, json_object_new_object());
	set_number(get(object, field->key), get_text(pair, "name"), get_number(pair, "value"));
	json_object_put(pair);
}

static void add_field(json_object *object, const struct nlattr *attr, const struct field *field)
{
	json_object *present = get(object, field->key);
	const struct nlattr *entry;
	struct address address;

	switch (field->kind) {
	case AS_NUMBER:
		set_number(object, field->key, read_number(attr, field));
		break;
	case AS_FLAG:
		json_object_set_boolean(present, true);
		break;
	case AS_TEXT:
		if (mnl_attr_validate(attr, MNL_TYPE_NUL_STRING))
			malformed(field);
		set_text(object, field->key, escaped(mnl_attr_get_str(attr)));
		break;
	case AS_ADDRESS:
		address = read_address(attr, field);
		set_text(object, field->key, address_text(&address).text);
		break;
	case AS_NAMED:
		set_text(object, field->key, read_name(attr, field));
		break;
	case AS_NUMBERS:
		json_object_array_add(present, json_object_new_uint64(read_number(attr, field)));
		break;
	case AS_OBJECTS:
		json_object_array_add(present, decode_nest(attr, field->fields));
		break;
	case AS_VALUES:
		add_value(object, attr, field);
		break;
	case AS_INDEXED:
		mnl_attr_for_each_nested(entry, attr)
			json_object_array_add(present, decode_nest(entry, field->fields));
		break;
	}
}

static void add_default(json_object *object, const struct field *field)
{
	if (field->kind == AS_FLAG)
		json_object_object_add(object, field->key, json_object_new_boolean(false));
	else if (field->kind == AS_NUMBERS || field->kind == AS_OBJECTS || field->kind == AS_INDEXED)
		json_object_object_add(object, field->key, json_object_new_array());
}

/* Keys come in the order of @fields. Attributes of a newer module are passed over. */
static json_object *decode_payload(const void *payload, size_t length, const struct field *fields)
{
	json_object *object = json_object_new_object();
	const struct nlattr *attr;

	for (const struct field *field = fields; field->key; field++) {
		add_default(object, field);
		mnl_attr_for_each_payload((void *)payload, length)
			if (mnl_attr_get_type(attr) == field->type)
				add_field(object, attr, field);
	}
	return object;
}

json_object *decode(const struct nlmsghdr *message, const struct field *fields)
{
	return decode_payload(mnl_nlmsg_get_payload_offset(message, GENL_HDRLEN),
			      mnl_nlmsg_get_payload_len(message) - GENL_HDRLEN, fields);
}
