/* SPDX-License-Identifier: GPL-2.0 */
/* Messages of several packets. */
#ifndef _RDSIB_ASSEMBLY_H
#define _RDSIB_ASSEMBLY_H

#include "session/intake.h"

/* These need the session's lock. A packet that fails has changed nothing. */
enum rdsib_failure rdsib_assembly_data(struct rdsib_intake *intake, struct rdsib_buf *buf,
				       const struct rdsib_packet *packet);
enum rdsib_failure rdsib_assembly_abort(struct rdsib_session *session,
					const struct rdsib_packet *packet);
void rdsib_assembly_drop_all(struct rdsib_session *session);

#endif
