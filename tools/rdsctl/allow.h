/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDSCTL_ALLOW_H
#define RDSCTL_ALLOW_H

#include "address.h"

/* Whether this node's allow list lets @peer connect. */
bool allow_admits(const struct address *peer);

#endif
