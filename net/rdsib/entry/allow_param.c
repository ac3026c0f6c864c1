// SPDX-License-Identifier: GPL-2.0
/* Any fault in the parameter fails the load, so the node never listens with half a list. */

#include <linux/moduleparam.h>

#include "entry/socket.h"

#define V4_MAPPED_BITS	96

/* Every namespace begins with this list. */
struct rdsib_allow_list rdsib_initial_allow_list = {
	.lock = __MUTEX_INITIALIZER(rdsib_initial_allow_list.lock),
};

/* Returns NULL, or what is wrong with @text. */
static const char *parse_prefix(struct rdsib_prefix *prefix, const char *text)
{
	const char *slash = strchrnul(text, '/'), *end;
	unsigned int most = 128, len;
	__be32 v4;

	if (!*text)
		return "is empty; separate prefixes with one comma and no space";
	if (in4_pton(text, slash - text, (u8 *)&v4, -1, &end) && end == slash) {
		ipv6_addr_set_v4mapped(v4, &prefix->addr);
		most -= V4_MAPPED_BITS;
	} else if (!in6_pton(text, slash - text, prefix->addr.s6_addr, -1, &end) || end != slash) {
		return "is not an IPv4 or IPv6 prefix";
	}
	len = most;
	if (*slash && (kstrtouint(slash + 1, 10, &len) || len > most))
		return "has a bad prefix length";
	prefix->len = 128 - most + len;
	return rdsib_prefix_has_host_bits(prefix) ? "has bits set beyond its prefix length" : NULL;
}

static int add_prefix(const char *text)
{
	struct rdsib_prefix prefix;
	const char *fault = parse_prefix(&prefix, text);
	int err = fault ? -EINVAL : rdsib_allow_change(&rdsib_initial_allow_list, &prefix, true);

	if (err == -ENOSPC)
		fault = "is one prefix too many";
	if (fault)
		pr_err("allow: \"%s\" %s\n", text, fault);
	return err == -EEXIST ? 0 : err;
}

/* Each "allow=" adds to the list. */
static int allow_param_set(const char *value, const struct kernel_param *param)
{
	char *copy = kstrdup(value, GFP_KERNEL), *rest = copy;
	int err = copy ? 0 : -ENOMEM;

	while (rest && !err)
		err = add_prefix(strim(strsep(&rest, ",")));
	kfree(copy);
	return err;
}

static void allow_param_free(void *list)
{
	rdsib_allow_destroy(list);
}

static const struct kernel_param_ops allow_param_ops = {
	.set = allow_param_set,
	.free = allow_param_free,
};

/* It has no file in sysfs, since "rdsctl allow show" gives the list that is in force. */
module_param_cb(allow, &allow_param_ops, &rdsib_initial_allow_list, 0);
MODULE_PARM_DESC(allow, "Have links only with these prefixes, separated by commas; by default all");
