// SPDX-License-Identifier: GPL-2.0

#include <linux/errno.h>
#include <linux/kernel.h>

#include "proto/stall.h"

void rdsib_stalls_destroy(struct rdsib_stalls *stalls)
{
	rdsib_portset_destroy(&stalls->view.ports);
	rdsib_portset_destroy(&stalls->news.ports);
	rdsib_portset_destroy(&stalls->news.untold);
}

/* Obey one of the four stall codes. */
int rdsib_stall_view_apply(struct rdsib_stall_view *view,
			   const struct rdsib_wire_control *control, size_t len)
{
	bool stall = control->code == RDSIB_STALL;
	size_t i;

	if (control->code == RDSIB_STALL_PORTS || control->code == RDSIB_UNSTALL_PORTS) {
		view->all = control->code == RDSIB_STALL_PORTS;
		return 0;
	}

	/* All or nothing, so that the caller never has half a change to act on. */
	for (i = 0; stall && i < rdsib_stall_port_count(len); i++)
		if (rdsib_portset_reserve(&view->ports, be16_to_cpu(control->ports[i])))
			return -ENOMEM;
	for (i = 0; i < rdsib_stall_port_count(len); i++)
		rdsib_portset_assign(&view->ports, be16_to_cpu(control->ports[i]), stall);
	return 0;
}

void rdsib_stall_view_clear(struct rdsib_stall_view *view)
{
	rdsib_portset_clear(&view->ports);
	view->all = false;
}

static void change_port(struct rdsib_stall_news *news, u16 port, bool stalled)
{
	bool untold = !rdsib_portset_has(&news->untold, port);

	if (rdsib_portset_has(&news->ports, port) == stalled)
		return;
	rdsib_portset_assign(&news->ports, port, stalled);
	rdsib_portset_assign(&news->untold, port, untold);
	if (stalled == untold)
		news->untold_stalls += stalled ? 1 : -1;
}

int rdsib_stall_news_stall(struct rdsib_stall_news *news, u16 port)
{
	if (rdsib_portset_reserve(&news->ports, port) || rdsib_portset_reserve(&news->untold, port))
		return -ENOMEM;
	change_port(news, port, true);
	return 0;
}

void rdsib_stall_news_unstall(struct rdsib_stall_news *news, u16 port)
{
	change_port(news, port, false);
}

void rdsib_stall_news_set_all(struct rdsib_stall_news *news, bool all)
{
	news->all_untold ^= news->all != all;
	news->all = all;
}

/* Begin a snapshot: the peer is taken to know of no stall. */
void rdsib_stall_news_retell(struct rdsib_stall_news *news)
{
	u32 port;

	rdsib_portset_clear(&news->untold);
	rdsib_portset_for_each(port, &news->ports)
		rdsib_portset_assign(&news->untold, port, true);
	news->untold_stalls = news->ports.count;
	news->all_untold = news->all;
}

/* Nothing is stalled, and there is no peer that knows otherwise. */
void rdsib_stall_news_clear(struct rdsib_stall_news *news)
{
	rdsib_portset_clear(&news->ports);
	news->all = false;
	news->incomplete = false;
	rdsib_stall_news_retell(news);
}

static size_t encode_ports(struct rdsib_stall_news *news, struct rdsib_wire_control *control,
			   bool stalled)
{
	size_t count = 0;
	u32 port;

	rdsib_portset_for_each(port, &news->untold) {
		if (rdsib_portset_has(&news->ports, port) != stalled)
			continue;
		rdsib_portset_assign(&news->untold, port, false);
		news->untold_stalls -= stalled;
		control->ports[count++] = cpu_to_be16(port);
		if (count == RDSIB_MAX_PORTS)
			break;
	}
	control->code = stalled ? RDSIB_STALL : RDSIB_UNSTALL;
	return count * sizeof(control->ports[0]);
}

/*
 * Put some of what is pending into @control, and return the body's length.
 * Stalls go first, so that lifting the general one never exposes a full port.
 */
size_t rdsib_stall_news_encode(struct rdsib_stall_news *news, struct rdsib_wire_control *control)
{
	if (news->untold_stalls)
		return encode_ports(news, control, true);
	if (!news->all_untold)
		return encode_ports(news, control, false);

	control->code = news->all ? RDSIB_STALL_PORTS : RDSIB_UNSTALL_PORTS;
	news->all_untold = false;
	return 0;
}
