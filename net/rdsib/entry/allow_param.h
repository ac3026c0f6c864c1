/* SPDX-License-Identifier: GPL-2.0 */
/* The module parameter "allow": the list with which every namespace begins. */
#ifndef _RDSIB_ALLOW_PARAM_H
#define _RDSIB_ALLOW_PARAM_H

#include "object/allow.h"

extern struct rdsib_allow_list rdsib_initial_allow_list;

#endif
