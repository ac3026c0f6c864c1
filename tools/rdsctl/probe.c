// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "clock.h"
#include "netlink.h"
#include "output.h"
#include "probe.h"
#include "session.h"

#include <linux/rds.h>
#include <linux/rdsib.h>

int probe_open(struct probe *probe)
{
	const struct linger cancel_on_close = { .l_onoff = 1 };
	union socket_address name;
	socklen_t length = address_to_socket(&probe->local, 0, &name);

	/* Without rdsib, socket() could load Linux's rds and ping through that. */
	require_module();
	probe->fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	if (probe->fd < 0)
		return -errno;
	if (bind(probe->fd, &name.any, length) ||
	    setsockopt(probe->fd, SOL_SOCKET, SO_LINGER, &cancel_on_close,
		       sizeof(cancel_on_close)) ||
	    (probe->tos && ioctl(probe->fd, SIOCRDSSETTOS, &probe->tos))) {
		int error = errno;

		probe_close(probe);
		return -error;
	}
	return 0;
}

static int send_empty(const struct probe *probe, uint16_t port)
{
	union socket_address name;
	socklen_t length = address_to_socket(&probe->peer, port, &name);

	return sendto(probe->fd, "", 0, 0, &name.any, length) < 0 ? -errno : 0;
}

int probe_send(struct probe *probe)
{
	probe->sent_us = now_us();
	return send_empty(probe, 0);
}

/* Anyone may send to our port, so the source is checked. */
static bool received_answer(const struct probe *probe)
{
	union socket_address name = {};
	socklen_t length = sizeof(name);
	struct address source;
	char byte;

	if (recvfrom(probe->fd, &byte, sizeof(byte), 0, &name.any, &length))
		return false;
	source = address_from_socket(&name.any);
	return address_equal(&source, &probe->peer) && !name.v4.sin_port;
}

int64_t probe_wait(const struct probe *probe, int64_t deadline_us)
{
	do {
		if (poll_until(probe->fd, deadline_us) < 0)
			return -errno;
		if (received_answer(probe))
			return now_us() - probe->sent_us;
	} while (now_us() < deadline_us);
	return -ETIMEDOUT;
}

static bool was_refused(const struct probe *probe, uint16_t port)
{
	struct rdsib_event event;

	while (recv(probe->fd, &event, sizeof(event), MSG_ERRQUEUE) == sizeof(event))
		if (event.type == RDSIB_EVENT_NO_PORT && ntohs(event.port) == port)
			return true;
	return false;
}

/*
 * The peer says nothing of a message that it takes, so pings mark the end of the wait.
 * Order holds only for one pair of ports, and the first ping may overtake the message.
 */
int probe_knock(struct probe *probe, uint16_t port, int64_t timeout_us)
{
	int64_t result;
	int on = 1;

	if (setsockopt(probe->fd, SOL_RDS, RDSIB_EVENTS, &on, sizeof(on)))
		return -errno;
	result = send_empty(probe, port);
	for (int pings = 0; pings < 2 && result >= 0; pings++)
		result = probe_send(probe) ?: probe_wait(probe, probe->sent_us + timeout_us);
	if (was_refused(probe, port))
		return -ECONNREFUSED;
	return result < 0 ? result : 0;
}

json_object *probe_failure(const struct probe *probe)
{
	json_object *session = session_find(&probe->local, &probe->peer, probe->tos);
	uint64_t waited_ms = (now_us() - probe->sent_us) / US_PER_MS;

	if (get(session, "failure") && get_number(session, "failure_ms") <= waited_ms)
		return session;
	json_object_put(session);
	return NULL;
}

void probe_close(struct probe *probe)
{
	close(probe->fd);
	probe->fd = -1;
}
