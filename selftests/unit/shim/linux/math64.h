/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _SHIM_MATH64_H
#define _SHIM_MATH64_H

#define div64_u64(dividend, divisor)	((u64)(dividend) / (u64)(divisor))

#endif
