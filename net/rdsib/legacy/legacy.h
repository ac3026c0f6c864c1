/* SPDX-License-Identifier: GPL-2.0 */
/* The legacy channel carries a peer's messages to a node that runs Linux's own RDS. */
#ifndef _RDSIB_LEGACY_H
#define _RDSIB_LEGACY_H

#include "remote/remote.h"

extern const struct rdsib_foreign_ops rdsib_legacy_ops;

#endif
