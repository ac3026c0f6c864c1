// SPDX-License-Identifier: GPL-2.0
/* Our stalls become Linux's congestion map, and its map becomes stalls. */

#include "legacy/private.h"

#define PORTS_A_FRAGMENT	(8 * RDSIB_LEGACY_FRAGMENT)

static void map_fill(struct rdsib_fragment *fragment, u32 base, const struct rdsib_stall_news *news)
{
	u32 port;

	for (port = 0; news->all && port < PORTS_A_FRAGMENT; port += 8)
		*rdsib_fragment_byte(fragment, port / 8) = U8_MAX;
	for (port = base; (port = rdsib_portset_next(&news->ports, port)) < base + PORTS_A_FRAGMENT;
	     port++)
		*rdsib_fragment_byte(fragment, (port - base) / 8) |= BIT(port % 8);
}

/* Put a map ahead of all that waits, which begins with a whole message. False means no memory. */
bool rdsib_legacy_map_queue(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_header header = {
		.len = RDSIB_LEGACY_MAP_BYTES, .flags = RDSIB_LEGACY_MAP
	};
	struct rdsib_stall_news *news = &legacy->peer->stalls.news;
	struct rdsib_wire_control control;
	struct rdsib_fragment *fragment;
	LIST_HEAD(list);
	size_t len;

	if (!rdsib_fragments_make(&legacy->fragments, &list, &header, NULL))
		return false;
	while (rdsib_stall_news_pending(news)) {
		len = RDSIB_CONTROL_HEADER + rdsib_stall_news_encode(news, &control);
		rdsib_stall_packet(legacy->peer, &control, len, true, false);
	}
	list_for_each_entry(fragment, &list, node)
		map_fill(fragment, fragment->first ? 0 : PORTS_A_FRAGMENT, news);
	list_splice_init(&list, &legacy->fragments.waiting);
	rdsib_count(&legacy->peer->tally, tx_congestion_maps);
	return true;
}

/* Only the first few changes of a map are shown and followed one by one. */
static void map_change(struct rdsib_peer *peer, u16 port, bool stalled, u32 *changes)
{
	struct rdsib_wire_control control;

	rdsib_portset_assign(&peer->stalls.view.ports, port, stalled);
	if (++*changes > RDSIB_MAX_PORTS)
		return;
	control.code = stalled ? RDSIB_STALL : RDSIB_UNSTALL;
	control.ports[0] = cpu_to_be16(port);
	rdsib_stall_packet(peer, &control, RDSIB_CONTROL_HEADER + sizeof(control.ports[0]), false,
			   true);
}

/* @map is one fragment of the far end's, from byte @offset on. */
enum rdsib_failure rdsib_legacy_map_apply(struct rdsib_peer *peer, u32 offset, const u8 *map)
{
	struct rdsib_portset *ports = &peer->stalls.view.ports;
	u32 base = 8 * offset, end = base + PORTS_A_FRAGMENT, port, changes = 0;
	int err = 0;

	for (port = base; (port = rdsib_portset_next(ports, port)) < end; port++)
		if (!(map[(port - base) / 8] & BIT(port % 8)))
			map_change(peer, port, false, &changes);
	for (port = base; port < end && !err; port++) {
		if (!map[(port - base) / 8])
			port |= 7;
		if (!(map[(port - base) / 8] & BIT(port % 8)) || rdsib_portset_has(ports, port))
			continue;
		err = rdsib_portset_reserve(ports, port);
		if (!err)
			map_change(peer, port, true, &changes);
	}
	if (changes > RDSIB_MAX_PORTS)
		rdsib_tx_stalls_changed(peer);
	return err ? RDSIB_FAIL_NO_MEMORY : RDSIB_OK;
}
