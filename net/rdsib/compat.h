/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the kernels that we build on. */
#ifndef _RDSIB_COMPAT_H
#define _RDSIB_COMPAT_H

#include <linux/uio.h>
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

#ifndef iter_iov_addr
#define iter_iov_addr(iter) \
	((iter_is_ubuf(iter) ? (iter)->ubuf : (iter)->iov->iov_base) + (iter)->iov_offset)
#endif

/* Soft-RoCE of 6.1 can fail a WRITE of several packets that is acked as it is being resent. */
#define RDSIB_SOFT_ROCE_SPOILS_RESENDS	(KERNEL_VERSION(6, 2, 0) > LINUX_VERSION_CODE)

/* In these kernels, soft-RoCE may send the wrong bytes for the kernel's inline requests. */
#define RDSIB_SOFT_ROCE_SPOILS_INLINE \
	(KERNEL_VERSION(6, 4, 0) <= LINUX_VERSION_CODE && \
	 KERNEL_VERSION(6, 10, 0) > LINUX_VERSION_CODE)

#endif
