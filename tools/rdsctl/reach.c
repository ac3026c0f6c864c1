// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "rdsctl.h"
#include "reach.h"

/* Set aside for traceroute, so nothing listens there. */
#define UNUSED_PORT 33434

bool peer_answers_udp(const struct address *local, const struct address *peer, size_t size)
{
	int fd = address_connect_udp(local, peer, UNUSED_PORT);
	int whole = IP_PMTUDISC_PROBE;
	char *payload = calloc(1, size);
	bool answered = false;

	if (fd < 0 || !payload)
		errx(EXIT_FAILURE, "cannot probe the peer: %s", strerror(fd < 0 ? -fd : ENOMEM));
	if (address_is_ipv4(peer))
		setsockopt(fd, IPPROTO_IP, IP_MTU_DISCOVER, &whole, sizeof(whole));
	else
		setsockopt(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, &whole, sizeof(whole));
	if (send(fd, payload, size, 0) >= 0 && poll_until(fd, now_us() + US_PER_S) > 0)
		answered = recv(fd, payload, size, MSG_DONTWAIT) >= 0 || errno == ECONNREFUSED;
	free(payload);
	close(fd);
	return answered;
}

static int on_neighbour(const struct nlmsghdr *message, void *data)
{
	struct link_address *link = data;
	const struct nlattr *attr;

	mnl_attr_for_each(attr, message, sizeof(struct ndmsg)) {
		if (mnl_attr_get_type(attr) != NDA_LLADDR ||
		    mnl_attr_get_payload_len(attr) > sizeof(link->bytes))
			continue;
		link->size = mnl_attr_get_payload_len(attr);
		memcpy(link->bytes, mnl_attr_get_payload(attr), link->size);
	}
	return MNL_CB_STOP;
}

struct link_address neighbour_address(const char *interface, const struct address *peer)
{
	_Alignas(struct nlmsghdr) char buffer[1024] = {};
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct ndmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	size_t skipped = address_is_ipv4(peer) ? IPV4_PREFIX_BITS / 8 : 0;
	struct mnl_socket *route = mnl_socket_open(NETLINK_ROUTE);
	struct link_address link = {};
	ssize_t length;

	request->nlmsg_type = RTM_GETNEIGH;
	request->nlmsg_flags = NLM_F_REQUEST;
	header->ndm_family = skipped ? AF_INET : AF_INET6;
	header->ndm_ifindex = if_nametoindex(interface);
	mnl_attr_put(request, NDA_DST, sizeof(peer->ip) - skipped, peer->ip.s6_addr + skipped);
	if (!route || mnl_socket_sendto(route, request, request->nlmsg_len) < 0)
		err(EXIT_FAILURE, "cannot read the neighbour table");
	length = mnl_socket_recvfrom(route, buffer, sizeof(buffer));
	if (length > 0)
		mnl_cb_run(buffer, length, 0, 0, on_neighbour, &link);
	mnl_socket_close(route);
	return link;
}
