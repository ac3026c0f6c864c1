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

int probe_send(struct probe *probe)
{
	union socket_address name;
	socklen_t length = address_to_socket(&probe->peer, 0, &name);

	probe->sent_us = now_us();
	return sendto(probe->fd, "", 0, 0, &name.any, length) < 0 ? -errno : 0;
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
