/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the kernels that we build on. */
#ifndef _RDSIB_COMPAT_H
#define _RDSIB_COMPAT_H

#include <linux/version.h>
#include <net/net_namespace.h>

/* Tables ended in an empty entry until they had a size, and later may not. */
#ifdef register_net_sysctl
#define RDSIB_SYSCTL_TABLE_END
#else
#define RDSIB_SYSCTL_TABLE_END	{}
#define register_net_sysctl_sz(net, path, table, size)	register_net_sysctl(net, path, table)
#endif

#if KERNEL_VERSION(6, 11, 0) <= LINUX_VERSION_CODE
#define rdsib_ctl_table		const struct ctl_table
#else
#define rdsib_ctl_table		struct ctl_table
#endif

#if KERNEL_VERSION(6, 19, 0) <= LINUX_VERSION_CODE
#define rdsib_sockaddr_arg	struct sockaddr_unsized
#else
#define rdsib_sockaddr_arg	struct sockaddr
#endif

#endif
