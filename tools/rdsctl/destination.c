// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <unistd.h>

#include "address.h"
#include "clock.h"
#include "destination.h"
#include "output.h"

#include <linux/rds.h>

#define MAX_MESSAGES 100000
/* A message is listed only until its ack, so one look could find nothing. */
#define LOOKS 10
#define LOOK_EVERY_US (10 * US_PER_MS)

static void add_list(json_object *destinations, int fd, int list)
{
	struct rds6_info_message *messages = calloc(MAX_MESSAGES, sizeof(*messages));
	socklen_t length = MAX_MESSAGES * sizeof(*messages);

	if (!messages || getsockopt(fd, SOL_RDS, list, messages, &length) < 0)
		length = 0;
	for (size_t i = 0; i < length / sizeof(*messages); i++) {
		struct address peer = { .ip = messages[i].faddr };

		if (messages[i].fport)
			add_to_set(destinations, address_text(&peer).text,
				   ntohs(messages[i].fport));
	}
	free(messages);
}

json_object *find_destinations(void)
{
	json_object *destinations = json_object_new_object();
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0)
		return destinations;
	for (int look = 0; look < LOOKS; look++) {
		add_list(destinations, fd, RDS6_INFO_SEND_MESSAGES);
		add_list(destinations, fd, RDS6_INFO_RETRANS_MESSAGES);
		sleep_until(now_us() + LOOK_EVERY_US);
	}
	close(fd);
	return destinations;
}
