/* SPDX-License-Identifier: GPL-2.0 */
/* Each of these takes a member, from a dump or from a notice. */
#ifndef RDSCTL_GROUP_H
#define RDSCTL_GROUP_H

#include <json-c/json.h>

#include "host.h"

struct address_text group_name(json_object *member);
struct address_text group_member_name(json_object *member);

/* A @host without a port has them all. */
bool group_is(json_object *member, const struct host *host);
bool group_member_is(json_object *member, const struct host *host);

#endif
