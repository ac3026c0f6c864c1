/* SPDX-License-Identifier: GPL-2.0 */
/* The conversation with the module. Errors end the program, and name their cure. */
#ifndef RDSCTL_NETLINK_H
#define RDSCTL_NETLINK_H

#include <libmnl/libmnl.h>
#include <linux/rdsib_netlink.h>

#include "address.h"
#include "decode.h"

#define NOT_LOADED "rdsib is not loaded"
#define NOT_LOADED_CURE "run modprobe rdsib"
#define CLASH "Linux's rds module holds AF_RDS"
#define CLASH_CURE "stop its users, then run modprobe -r rds_rdma rds_tcp rds; modprobe rdsib"

bool module_is_loaded(void);
bool linux_rds_is_loaded(void);
void require_module(void);

/* Begins a request, in a buffer that lasts until the next one. */
struct nlmsghdr *netlink_request(uint8_t command);
void netlink_put_address(struct nlmsghdr *request, uint16_t type, const struct address *address);

/* Gives the reply as an object, or NULL if there is none. */
json_object *netlink_do(struct nlmsghdr *request, const struct field *fields);

/* For a request with no reply. Gives false if it failed with @tolerated, an error number. */
bool netlink_try(struct nlmsghdr *request, int tolerated);

/* Gives the replies as an array. */
json_object *netlink_dump(struct nlmsghdr *request, const struct field *fields);

/* The module's version, listener, counters and gauges. */
json_object *netlink_node(void);

void netlink_subscribe(void);

/*
 * Waits for notices and gives them as an array; NULL means that some were lost.
 * A member's has the key "group", and a session's has "notice".
 */
json_object *netlink_notices(void);

/* Hands over each notice until the deadline. Some may be lost. Requests work again afterwards. */
void netlink_follow_until(int64_t deadline_us, void (*take)(json_object *notice, void *data),
			  void *data);

#endif
