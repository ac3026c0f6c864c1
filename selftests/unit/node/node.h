/* SPDX-License-Identifier: GPL-2.0 */
/* The module on a host, as its administrator and its programs see it. */
#ifndef _SIM_NODE_NODE_H
#define _SIM_NODE_NODE_H

#include <linux/rds.h>
#include <linux/rdsib_netlink.h>

#include "kernel/kernel.h"
#include "object/addr.h"
#include "object/stats.h"
#include "object/tunables.h"

/* What the module's tracepoints and notices tell, on the host where it happens. Any may be NULL. */
struct node_observer {
	void (*dropped)(const struct rdsib_session_key *key, const char *counter, u32 messages);
	void (*frame_received)(const struct rdsib_session_key *key);
	void (*peer_restarted)(const struct rdsib_session_key *key);
	void (*link_failed)(const struct rdsib_session_key *key, const char *reason);
};

extern struct node_observer node_observer;

enum node_action { NODE_RESET, NODE_CLOSE, NODE_EVICT };

/* module.c. Where a call names no host, it is for a task of the host that it concerns. */
int node_load(void);
void node_unload(void);
void node_crash(struct sim_host *host);
struct rdsib_net_tunables *node_tunables(struct sim_host *host);
void node_set_budgets(const struct rdsib_node_tunables *budgets);
u64 node_counter(struct sim_host *host, enum rdsib_counter counter);
u64 node_unsent_memory(struct sim_host *host);
u64 node_unread_payload(const struct socket *sock);
u32 node_unread_from(const struct socket *sock, const struct in6_addr *addr);
void node_act_on_sessions(enum node_action action, const struct in6_addr *peer);
int node_set_linux_peers(bool on);
int node_change_allow_list(const struct in6_addr *prefix, int len, bool add);

/* call.c: system calls. They return a negative errno, and leave control messages in @control. */
struct node_message {
	struct rdsib_endpoint name;
	struct kvec parts[2];
	void *control;
	size_t control_len;
	unsigned int flags;
};

int node_socket(struct socket *sock);
int node_bind(struct socket *sock, const struct rdsib_endpoint *name);
int node_connect(struct socket *sock, const struct rdsib_endpoint *name);
int node_set_option(struct socket *sock, int name, const void *value, unsigned int len);
int node_set_name_option(struct socket *sock, int option, const struct rdsib_endpoint *name);
int node_cancel(struct socket *sock, const struct rdsib_endpoint *to);
int node_query(struct socket *sock, unsigned int ioctl);
int node_send(struct socket *sock, const struct node_message *message);
int node_receive(struct socket *sock, struct node_message *message);
__poll_t node_poll(struct socket *sock, __poll_t events, long timeout);
void node_add_cmsg(struct node_message *message, int type, const void *data, size_t len);
void node_close(struct socket *sock);

/* The address of host number @host, from 0, on the subnet of each host's device number @device. */
struct in6_addr node_address(int host, int device, bool v6);
/* Groups differ in their ports alone. */
struct rdsib_endpoint node_group(u16 number, bool v6);

#endif
