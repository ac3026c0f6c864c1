// SPDX-License-Identifier: GPL-2.0
/*
 * The libFuzzer target for Linux's protocol. It gives its input to each decoder, and then runs it
 * as a script. With TRACE=1 in its environment, it shows that.
 */

#include <stdlib.h>

#include "legacy/hostile.h"
#include "legacy/wire.h"

static void take_header(const u8 *data, size_t size)
{
	struct rdsib_legacy_wire_header wire, again;
	struct rdsib_legacy_header header;

	if (!rdsib_legacy_header_decode(&header, data, size))
		return;
	sim_require(header.len <= RDSIB_LEGACY_LONGEST, "a header is taken with %u bytes",
		    header.len);
	rdsib_legacy_header_encode(&wire, &header);
	sim_require(!memcmp(&wire, data, offsetof(typeof(wire), reserved)), "a header changes");
	sim_require(rdsib_legacy_header_decode(&header, &wire, sizeof(wire)),
		    "our header is refused");
	rdsib_legacy_header_encode(&again, &header);
	sim_require(!memcmp(&wire, &again, sizeof(wire)), "an extension changes");
}

/* The link has the addresses that the input names, or no request would be taken. */
static void take_greeting(const u8 *data, size_t size, size_t address_size, bool reply)
{
	struct rdsib_link_setup setup = {};
	size_t skip = sizeof(struct in6_addr) - address_size;
	u8 ours[RDSIB_GREETING_ROOM];

	ipv6_addr_set_v4mapped(0, &setup.path.peer);
	if (size >= 2 * address_size) {
		memcpy(setup.path.peer.s6_addr + skip, data, address_size);
		memcpy(setup.path.local.s6_addr + skip, data + address_size, address_size);
	}
	if (!rdsib_legacy_greeting_decode(&setup, reply, data, size))
		return;
	sim_require(setup.version == RDSIB_LEGACY_3_1 || setup.version == RDSIB_LEGACY_4_0 ||
		    setup.version == RDSIB_LEGACY_4_1, "version %x is agreed", setup.version);
	sim_require(!rdsib_legacy_greeting_decode(&setup, true, ours,
						  rdsib_legacy_greeting_encode(&setup, true, ours)),
		    "our own greeting is taken for Linux's");
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	sim_tracing = getenv("TRACE");
	take_header(data, size);
	for (int reply = 0; reply < 2; reply++) {
		take_greeting(data, size, sizeof(__be32), reply);
		take_greeting(data, size, sizeof(struct in6_addr), reply);
	}
	hostile_run(data, size);
	return 0;
}
