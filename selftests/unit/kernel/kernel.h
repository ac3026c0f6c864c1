/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An imitation of as much of the kernel's API as the module uses above its RDMA layer.
 * The Makefile makes each of the kernel's headers a name for this one.
 */
#ifndef _SIM_KERNEL_KERNEL_H
#define _SIM_KERNEL_KERNEL_H

#include "kernel/base.h"
#include "kernel/clock.h"
#include "kernel/host.h"
#include "kernel/list.h"
#include "kernel/lock.h"
#include "kernel/memory.h"
#include "kernel/netdev.h"
#include "kernel/random.h"
#include "kernel/socket.h"
#include "kernel/table.h"
#include "kernel/task.h"
#include "kernel/tree.h"
#include "kernel/work.h"

#endif
