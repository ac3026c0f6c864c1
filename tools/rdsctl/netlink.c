// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "netlink.h"
#include "output.h"
#include "rdsctl.h"

/* The most that the kernel puts into one batch of a dump. */
#define BATCH_SIZE 32768
#define NOTICE_BACKLOG (4 << 20)

struct exchange {
	const struct field *fields;
	bool notices;		/* are wanted, whose commands give their fields */
	json_object *replies;
	int error;
	const char *reason;	/* the kernel's words for @error, if any */
};

static struct mnl_socket *channel;
static json_object *family;

static void open_channel(void)
{
	int on = 1;

	channel = mnl_socket_open(NETLINK_GENERIC);
	if (!channel || mnl_socket_bind(channel, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_setsockopt(channel, NETLINK_EXT_ACK, &on, sizeof(on)) ||
	    mnl_socket_setsockopt(channel, NETLINK_CAP_ACK, &on, sizeof(on)))
		err(EXIT_FAILURE, "cannot open generic netlink");
}

static struct nlmsghdr *begin_message(uint16_t family_id, uint8_t command)
{
	static _Alignas(struct nlmsghdr) char buffer[256];
	struct nlmsghdr *message = mnl_nlmsg_put_header(memset(buffer, 0, sizeof(buffer)));
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	message->nlmsg_type = family_id;
	header->cmd = command;
	header->version = RDSIB_FAMILY_VERSION;
	return message;
}

/* An unload ends the subscription, and a monitor would wait for ever. */
static void exit_if_unloaded(const struct nlmsghdr *message)
{
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);
	json_object *changed = decode(message, family_fields);

	if (header->cmd == CTRL_CMD_DELFAMILY &&
	    get_number(changed, "id") == get_number(family, "id"))
		errx(EXIT_NO_MODULE, "rdsib was unloaded");
	json_object_put(changed);
}

/* A newer module's notices are passed over. */
static void add_notice(json_object *notices, const struct nlmsghdr *message)
{
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);

	if (header->cmd == RDSIB_CMD_SESSION_NTF)
		json_object_array_add(notices, decode(message, notice_fields));
	else if (header->cmd == RDSIB_CMD_MEMBER_NTF)
		json_object_array_add(notices, decode(message, member_fields));
}

static int on_reply(const struct nlmsghdr *message, void *data)
{
	struct exchange *exchange = data;

	if (family && message->nlmsg_type == GENL_ID_CTRL)
		exit_if_unloaded(message);
	else if (exchange->notices)
		add_notice(exchange->replies, message);
	else if (exchange->fields)
		json_object_array_add(exchange->replies, decode(message, exchange->fields));
	return MNL_CB_OK;
}

/* An ack and the end of a dump both begin with an error number. */
static int on_end(const struct nlmsghdr *message, void *data)
{
	size_t header = message->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(int);
	struct exchange *exchange = data;
	const struct nlattr *attr;

	exchange->error = -*(const int *)mnl_nlmsg_get_payload(message);
	mnl_attr_for_each(attr, message, header)
		if (mnl_attr_get_type(attr) == NLMSGERR_ATTR_MSG)
			exchange->reason = escaped(mnl_attr_get_str(attr));
	return MNL_CB_STOP;
}

/* Takes in one batch, and gives whether more are to come. */
static bool receive(struct exchange *exchange)
{
	static mnl_cb_t on_control[] = { [NLMSG_ERROR] = on_end, [NLMSG_DONE] = on_end };
	static _Alignas(struct nlmsghdr) char batch[BATCH_SIZE];
	ssize_t length = mnl_socket_recvfrom(channel, batch, sizeof(batch));
	int status = MNL_CB_ERROR;

	if (length >= 0)
		status = mnl_cb_run2(batch, length, 0, 0, on_reply, exchange,
				     on_control, ARRAY_SIZE(on_control));
	if (status == MNL_CB_ERROR)
		exchange->error = errno;
	return status == MNL_CB_OK;
}

static struct exchange talk(struct nlmsghdr *request, uint16_t flags, const struct field *fields)
{
	struct exchange exchange = { .fields = fields, .replies = json_object_new_array() };

	request->nlmsg_flags = NLM_F_REQUEST | flags;
	if (mnl_socket_sendto(channel, request, request->nlmsg_len) < 0)
		err(EXIT_FAILURE, "cannot send on generic netlink");
	while (receive(&exchange))
		;
	return exchange;
}

static json_object *replies_or_exit(struct exchange exchange)
{
	if (exchange.error == EPERM)
		errx(EXIT_NOT_PERMITTED, "this needs CAP_NET_ADMIN: run it as root");
	if (exchange.error == EOPNOTSUPP && !exchange.reason)
		errx(EXIT_FAILURE, "the loaded module is too old for this: load a newer rdsib");
	if (exchange.error)
		errx(EXIT_FAILURE, "%s", exchange.reason ?: strerror(exchange.error));
	return exchange.replies;
}

bool module_is_loaded(void)
{
	struct nlmsghdr *request;
	struct exchange exchange;

	if (family)
		return true;
	if (!channel)
		open_channel();
	request = begin_message(GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, RDSIB_FAMILY_NAME);
	exchange = talk(request, NLM_F_ACK, family_fields);
	if (exchange.error == ENOENT)
		json_object_put(exchange.replies);
	else
		family = take_first(replies_or_exit(exchange));
	return family;
}

bool linux_rds_is_loaded(void)
{
	return !access("/sys/module/rds", F_OK);
}

void require_module(void)
{
	if (module_is_loaded())
		return;
	if (linux_rds_is_loaded())
		errx(EXIT_NO_MODULE, CLASH ": " CLASH_CURE);
	errx(EXIT_NO_MODULE, NOT_LOADED ": " NOT_LOADED_CURE);
}

struct nlmsghdr *netlink_request(uint8_t command)
{
	require_module();
	return begin_message(get_number(family, "id"), command);
}

void netlink_put_address(struct nlmsghdr *request, uint16_t type, const struct address *address)
{
	mnl_attr_put(request, type, sizeof(address->ip), &address->ip);
}

json_object *netlink_do(struct nlmsghdr *request, const struct field *fields)
{
	return take_first(replies_or_exit(talk(request, NLM_F_ACK, fields)));
}

bool netlink_try(struct nlmsghdr *request, int tolerated)
{
	struct exchange exchange = talk(request, NLM_F_ACK, NULL);

	json_object_put(exchange.error == tolerated ? exchange.replies : replies_or_exit(exchange));
	return !exchange.error;
}

json_object *netlink_dump(struct nlmsghdr *request, const struct field *fields)
{
	return replies_or_exit(talk(request, NLM_F_DUMP, fields));
}

json_object *netlink_node(void)
{
	return netlink_do(netlink_request(RDSIB_CMD_NODE_GET), node_fields);
}

static void join_group(int id)
{
	if (mnl_socket_setsockopt(channel, NETLINK_ADD_MEMBERSHIP, &id, sizeof(id)))
		err(errno == EPERM ? EXIT_NOT_PERMITTED : EXIT_FAILURE, "cannot follow events");
}

void netlink_subscribe(void)
{
	int backlog = NOTICE_BACKLOG;
	json_object *group;

	require_module();
	setsockopt(mnl_socket_get_fd(channel), SOL_SOCKET, SO_RCVBUF, &backlog, sizeof(backlog));
	for_each_item(group, get(family, "groups"))
		if (has_text(group, "name", RDSIB_MCGRP_MONITOR) ||
		    has_text(group, "name", RDSIB_MCGRP_MEMBERS))
			join_group(get_number(group, "id"));
	/* The controller's one group has the number of its family. */
	join_group(GENL_ID_CTRL);
}

json_object *netlink_notices(void)
{
	struct exchange exchange = { .notices = true, .replies = json_object_new_array() };

	receive(&exchange);
	if (exchange.error != ENOBUFS)
		return replies_or_exit(exchange);
	json_object_put(exchange.replies);
	return NULL;
}

void netlink_follow_until(int64_t deadline_us, void (*take)(json_object *notice, void *data),
			  void *data)
{
	netlink_subscribe();
	while (now_us() < deadline_us) {
		json_object *notices, *notice;

		if (poll_until(mnl_socket_get_fd(channel), deadline_us) <= 0)
			continue;
		notices = netlink_notices() ?: json_object_new_array();
		for_each_item(notice, notices)
			take(notice, data);
		json_object_put(notices);
	}
	/* Notices that are still queued must not pass for the replies to later requests. */
	mnl_socket_close(channel);
	open_channel();
}
