/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDSCTL_SESSION_H
#define RDSCTL_SESSION_H

#include <json-c/json.h>
#include <stdint.h>

#include "address.h"

/* Gives that one session as an object, or NULL. */
json_object *session_find(const struct address *local, const struct address *peer, uint8_t tos);

#endif
