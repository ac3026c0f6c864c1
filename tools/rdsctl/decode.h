/* SPDX-License-Identifier: GPL-2.0 */
/* Netlink messages as JSON objects, whose keys are the attributes' names. */
#ifndef RDSCTL_DECODE_H
#define RDSCTL_DECODE_H

#include <json-c/json.h>
#include <linux/netlink.h>
#include <stdint.h>

enum field_kind {
	AS_NUMBER,
	AS_FLAG,
	AS_TEXT,
	AS_ADDRESS,
	AS_NAMED,	/* a number that stands for one of @names */
	AS_NUMBERS,	/* repeated */
	AS_OBJECTS,	/* repeated, each a nest of @fields */
	AS_VALUES,		/* repeated nests of a name and a value, made one object */
	AS_INDEXED,	/* one nest that holds nests of @fields */
};

/* Arrays of these end with an empty entry. */
struct field {
	uint16_t type;
	const char *key;
	enum field_kind kind;
	const char *const *names;
	const struct field *fields;
};

extern const struct field node_fields[], session_fields[], notice_fields[];
extern const struct field socket_fields[], allow_fields[], matched_fields[], family_fields[];
extern const struct field member_fields[];

/* Indexed by enum rdsib_session_state; ends with NULL. */
extern const char *const session_states[];

/* An absent flag is false and an absent list is empty. Other absent keys stay absent. */
json_object *decode(const struct nlmsghdr *message, const struct field *fields);

#endif
