/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _SHIM_BITS_H
#define _SHIM_BITS_H

#define BIT(n)		(1UL << (n))
#define BITS_PER_LONG	(8 * sizeof(long))

#endif
