/* SPDX-License-Identifier: GPL-2.0 */
/* The steps of "rdsctl doctor". Each reports a finding, and gives whether to go on. */
#ifndef RDSCTL_DOCTOR_H
#define RDSCTL_DOCTOR_H

#include "port.h"
#include "probe.h"

/* This node alone. */
bool check_module(void);
bool check_ports(void);
bool check_port_active(const struct port *port);
bool check_addresses(void);
bool check_listener(void);

/* The way to a peer. check_way() leaves @probe open if its fd is not negative. */
bool check_way(struct probe *probe);

/* The peer's rdsib. */
bool check_allow_list(const struct address *peer);
bool check_ping(struct probe *probe, int64_t timeout_us);

#endif
