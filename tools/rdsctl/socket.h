/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDSCTL_SOCKET_H
#define RDSCTL_SOCKET_H

#include <json-c/json.h>

/* An array of this namespace's sockets. add_owners() finds their processes. */
json_object *socket_list(void);

#endif
