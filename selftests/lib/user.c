// SPDX-License-Identifier: GPL-2.0
#include "user.h"

struct opening {
	uid_t user;
	struct end end;
};

void become(uid_t user)
{
	OK(setresuid(0, 0, 0));
	OK(setresuid(user, user, 0));
}

static void do_open_as(void *arg)
{
	struct opening *opening = arg;

	become(opening->user);
	opening->end = open_at(HERE, opening->end.addr);
	become(0);
}

struct end open_at_as(uid_t user, enum node node, union address addr)
{
	struct opening opening = { user, { .addr = addr } };

	RUN_ON(node, do_open_as, &opening);
	opening.end.node = node;
	return opening.end;
}

struct end open_as(uid_t user, enum node node)
{
	return open_at_as(user, node, ipv4_of(node));
}
