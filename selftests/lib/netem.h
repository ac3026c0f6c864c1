/* SPDX-License-Identifier: GPL-2.0 */
/* Delay and loss on the first port of both guests, until the case ends. */
#ifndef SELFTESTS_NETEM_H
#define SELFTESTS_NETEM_H

/* Closes all sessions, so call it before any traffic. */
void prepare_netem(void);
/* Takes the options of tc-netem(8). */
void set_netem(const char *options);

#endif
