/* SPDX-License-Identifier: GPL-2.0 */
/* The ports to which this node is sending, from the messages that are not yet acked. */
#ifndef RDSCTL_DESTINATION_H
#define RDSCTL_DESTINATION_H

#include <json-c/json.h>

/* An object whose keys are peers, each with an array of ports. A slow sender may be missed. */
json_object *find_destinations(void);

#endif
