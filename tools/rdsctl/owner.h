/* SPDX-License-Identifier: GPL-2.0 */
/* Which processes hold a socket, from the descriptors in /proc. */
#ifndef RDSCTL_OWNER_H
#define RDSCTL_OWNER_H

#include <json-c/json.h>

/* Gives each of @sockets a "process": an array of objects with "pid" and "name". */
void add_owners(json_object *sockets);

struct owner_text {
	char text[96];
};

/* The first process of a socket that has been through add_owners(), as "name[pid]". */
struct owner_text owner_text(json_object *socket);

#endif
