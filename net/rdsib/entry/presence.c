// SPDX-License-Identifier: GPL-2.0
/* The socket options for watches and groups. */

#include "entry/socket.h"

struct member_list {
	struct rdsib_member *members;
	size_t room, count;
};

/* A group is named by its address and port alone, on whichever interface. */
static int read_name(struct rdsib_sock *rs, struct rdsib_endpoint *name, bool group,
		     sockptr_t value, unsigned int len)
{
	size_t size = min_t(size_t, len, sizeof(union rdsib_sockaddr));
	union rdsib_sockaddr sockaddr;

	if (copy_from_sockptr(&sockaddr, value, size))
		return -EFAULT;
	if (rdsib_name_parse(name, &sockaddr, size) ||
	    !(group ? rdsib_addr_is_multicast(&name->addr) : rdsib_addr_is_unicast(&name->addr)))
		return -EINVAL;
	return rdsib_name_check_reach(rs, name);
}

int rdsib_set_presence(struct rdsib_sock *rs, int option, sockptr_t value, unsigned int len)
{
	struct rdsib_endpoint name;
	int err;

	if (option == RDSIB_LEAVE && !len)
		return rdsib_presence_leave(&rs->presence, NULL);
	err = read_name(rs, &name, option == RDSIB_JOIN || option == RDSIB_LEAVE, value, len);
	if (err)
		return err;

	switch (option) {
	case RDSIB_JOIN:
		return rdsib_presence_join(&rs->presence, &name);
	case RDSIB_LEAVE:
		return rdsib_presence_leave(&rs->presence, &name);
	case RDSIB_WATCH:
		return rdsib_presence_watch(&rs->presence, &name);
	default:
		return rdsib_presence_unwatch(&rs->presence, &name);
	}
}

/* Those past the list's room are only counted. */
static bool list_member(const struct rdsib_membership *membership, void *data)
{
	struct member_list *list = data;
	struct rdsib_member *member;

	if (list->count++ >= list->room)
		return true;
	member = &list->members[list->count - 1];
	*member = (struct rdsib_member) {
		.scope_id = membership->member.scope, .port = htons(membership->member.port)
	};
	memcpy(member->addr, &membership->member.addr, sizeof(member->addr));
	return true;
}

/* As with RDS_INFO, too little @room gives ENOSPC, and the length that is needed. */
int rdsib_get_members(struct rdsib_sock *rs, char __user *value, int room, int __user *len)
{
	size_t most = room / sizeof(struct rdsib_member), size;
	struct member_list list = {};
	int err;

	if (room < 0)
		return -EINVAL;
	/* The first pass only counts, and the group may grow between two. */
	while (!(err = rdsib_presence_members(&rs->presence, list_member, &list)) &&
	       list.count > list.room && list.count <= most) {
		kvfree(list.members);
		list = (struct member_list) { .room = min(2 * list.count, most) };
		list.members = kvmalloc_array(list.room, sizeof(*list.members), GFP_KERNEL_ACCOUNT);
		if (!list.members)
			return -ENOMEM;
	}
	size = list.count * sizeof(*list.members);
	err = err ?: put_user(min_t(size_t, size, INT_MAX), len);
	if (!err && list.count > most)
		err = -ENOSPC;
	else if (!err && size && copy_to_user(value, list.members, size))
		err = -EFAULT;
	kvfree(list.members);
	return err;
}
