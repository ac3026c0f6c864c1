/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _SHIM_BITMAP_H
#define _SHIM_BITMAP_H

unsigned long *bitmap_zalloc(unsigned int bits, unsigned int flags);
void bitmap_free(unsigned long *map);

#endif
