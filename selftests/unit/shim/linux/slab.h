/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _SHIM_SLAB_H
#define _SHIM_SLAB_H

#define GFP_ATOMIC	0x1
#define __GFP_NOWARN	0x2

/* If not 0, the allocation that counts this down to 0 fails. */
extern unsigned int failing_allocation;

#endif
