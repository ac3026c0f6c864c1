/* SPDX-License-Identifier: GPL-2.0 */
/* Users without privilege. A socket belongs to whoever opened it. */
#ifndef SELFTESTS_USER_H
#define SELFTESTS_USER_H

#include "end.h"

#define SOME_USER	60001
#define OTHER_USER	60002

/* Without capabilities, but with a way back: become(0). */
void become(uid_t user);
/* open_at() and open_on() by @user. The caller is root before and after. */
struct end open_at_as(uid_t user, enum node node, union address addr);
struct end open_as(uid_t user, enum node node);

#endif
