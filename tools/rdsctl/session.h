/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDSCTL_SESSION_H
#define RDSCTL_SESSION_H

#include <json-c/json.h>
#include <stdint.h>

#include "address.h"

/* Gives that one session as an object, or NULL. */
json_object *session_find(const struct address *local, const struct address *peer, uint8_t tos);

/* An array of the sessions with @peer, or of all if that is NULL. */
json_object *session_list(const struct address *peer, bool with_counters);

/* The peer's address, with its interface if it is link-local. */
struct address_text session_peer(json_object *session);

/* Whether it can carry messages now. */
bool session_is_up(json_object *session);

/* Whether its latest link went to Linux's own RDS. @session may be NULL. */
bool session_is_with_linux(json_object *session);

#endif
