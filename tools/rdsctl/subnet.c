// SPDX-License-Identifier: GPL-2.0
#include <infiniband/sa.h>
#include <infiniband/umad_sa.h>
#include <string.h>

#include "clock.h"
#include "output.h"
#include "rdsctl.h"
#include "report.h"
#include "subnet.h"

#define TIMEOUT_MS 1000
#define RETRIES 3
#define GENERAL_SERVICES_QP 1

/* Which fields of a PathRecord a query fills in. */
#define HAS_SERVICE_ID (3 << 0)
#define HAS_DGID (1 << 2)
#define HAS_SGID (1 << 3)
#define HAS_TRAFFIC_CLASS (1 << 10)
#define HAS_REVERSIBLE (1 << 11)
#define HAS_PATH_COUNT (1 << 12)
#define HAS_PARTITION (1 << 13)
#define HAS_QOS_CLASS (1 << 14)

/* An rdma_cm port in the TCP space is this service id plus its number. */
#define TCP_SERVICES 0x01060000

struct agent {
	const struct port *port;
	const struct service *service;
	int fd, id;
};

/* libibumad's header, whose size is its own affair, and then the datagram. */
struct buffer {
	_Alignas(uint64_t) char bytes[sizeof(ib_user_mad_t) + sizeof(struct umad_sa_packet)];
};

static const double gigabits[] = {
	[IBV_RATE_2_5_GBPS] = 2.5,	[IBV_RATE_5_GBPS] = 5,		[IBV_RATE_10_GBPS] = 10,
	[IBV_RATE_14_GBPS] = 14,	[IBV_RATE_20_GBPS] = 20,	[IBV_RATE_25_GBPS] = 25,
	[IBV_RATE_28_GBPS] = 28,	[IBV_RATE_30_GBPS] = 30,	[IBV_RATE_40_GBPS] = 40,
	[IBV_RATE_50_GBPS] = 50,	[IBV_RATE_56_GBPS] = 56,	[IBV_RATE_60_GBPS] = 60,
	[IBV_RATE_80_GBPS] = 80,	[IBV_RATE_100_GBPS] = 100,	[IBV_RATE_112_GBPS] = 112,
	[IBV_RATE_120_GBPS] = 120,	[IBV_RATE_168_GBPS] = 168,	[IBV_RATE_200_GBPS] = 200,
	[IBV_RATE_300_GBPS] = 300,	[IBV_RATE_400_GBPS] = 400,	[IBV_RATE_600_GBPS] = 600,
	[IBV_RATE_800_GBPS] = 800,	[IBV_RATE_1200_GBPS] = 1200,
};

/* Adds the fields that rdma_cm fills in for a connection, and gives their mask. */
static uint64_t name_service(struct ibv_path_record *wanted, const struct service *service)
{
	if (!service)
		return 0;
	wanted->service_id = htobe64(TCP_SERVICES + service->port);
	wanted->pkey = htobe16(service->partition);
	wanted->qosclass_sl = htobe16(service->ipv6 ? 0 : service->tos << 4);
	return HAS_SERVICE_ID | HAS_PARTITION | (service->ipv6 ? HAS_TRAFFIC_CLASS : HAS_QOS_CLASS);
}

static int send_query(const struct agent *agent, const struct address *gid, uint32_t transaction)
{
	struct ibv_path_record wanted = { .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1 };
	struct address own = port_gid(agent->port);
	struct buffer buffer = {};
	struct umad_sa_packet *query = umad_get_mad(&buffer);

	query->mad_hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = UMAD_METHOD_GET,
		.tid = htobe64(transaction),
		.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC),
	};
	query->comp_mask = htobe64(HAS_DGID | HAS_SGID | HAS_REVERSIBLE | HAS_PATH_COUNT |
				   name_service(&wanted, agent->service));
	memcpy(&wanted.dgid, &gid->ip, sizeof(wanted.dgid));
	memcpy(&wanted.sgid, &own.ip, sizeof(wanted.sgid));
	memcpy(query->data, &wanted, sizeof(wanted));
	umad_set_addr(&buffer, agent->port->umad.sm_lid, GENERAL_SERVICES_QP,
		      agent->port->umad.sm_sl, UMAD_QKEY);
	return umad_send(agent->fd, agent->id, &buffer, sizeof(*query), TIMEOUT_MS, 0);
}

/* Passes over late answers to earlier queries, and queries that come back undelivered. */
static bool await_answer(const struct agent *agent, uint32_t transaction,
			 struct umad_sa_packet *answer)
{
	int64_t deadline_us = now_us() + TIMEOUT_MS * US_PER_MS, left_ms;

	while ((left_ms = (deadline_us - now_us()) / US_PER_MS) > 0) {
		int length = sizeof(*answer);
		struct buffer buffer = {};

		if (umad_recv(agent->fd, &buffer, &length, left_ms) < 0)
			return false;
		memcpy(answer, umad_get_mad(&buffer), sizeof(*answer));
		/* The kernel keeps the upper half of the id for itself. */
		if (!umad_status(&buffer) && answer->mad_hdr.method == UMAD_METHOD_GET_RESP &&
		    (uint32_t)be64toh(answer->mad_hdr.tid) == transaction)
			return true;
	}
	return false;
}

/* Gives the number of the query that was answered, or 0. */
static int ask(const struct agent *agent, const struct address *gid, struct umad_sa_packet *answer)
{
	/* Ids from the clock differ from those of an earlier run. */
	uint32_t transaction = now_us();

	for (int query = 1; query <= 1 + RETRIES; query++, transaction++)
		if (!send_query(agent, gid, transaction) &&
		    await_answer(agent, transaction, answer))
			return query;
	return 0;
}

static bool report_path(const struct address *gid, const struct umad_sa_packet *answer, int queries)
{
	json_object *facts = json_object_new_object();
	struct ibv_path_record path;
	unsigned int rate_code;
	double rate;

	memcpy(&path, answer->data, sizeof(path));
	rate_code = umad_sa_get_rate_mtu_or_life(path.rate);
	rate = rate_code < ARRAY_SIZE(gigabits) ? gigabits[rate_code] : 0;
	set_number(facts, "lid", be16toh(path.dlid));
	set_number(facts, "sl", be16toh(path.qosclass_sl) & 0xf);
	set_number(facts, "mtu", 128 << (path.mtu & 7));
	set_number(facts, "rate_mbps", rate * 1000);
	set_number(facts, "partition", be16toh(path.pkey));
	set_number(facts, "queries", queries);
	step_ok("subnet", "path to %s: LID %s, SL %s, MTU %s, rate %g Gb/s, partition 0x%04x",
		address_text(gid).text, get_text(facts, "lid"), get_text(facts, "sl"),
		get_text(facts, "mtu"), rate, be16toh(path.pkey));
	step_detail("path", facts);
	return true;
}

static bool ask_and_report(const struct agent *agent, const struct address *gid)
{
	struct umad_sa_packet answer;
	int queries = ask(agent, gid, &answer);
	unsigned int status;

	if (!queries)
		return step_broken("subnet", START_MANAGER,
				   "no subnet manager answers %s at LID %u, in %d tries",
				   agent->port->name, agent->port->umad.sm_lid, 1 + RETRIES);
	status = be16toh(answer.mad_hdr.status);
	if (!status)
		return report_path(gid, &answer, queries);
	if (status >> 8 == UMAD_SA_STATUS_NO_RECORDS || status >> 8 == UMAD_SA_STATUS_INVALID_GID)
		return step_broken("subnet",
				   "check that the peer's port is active, and shares a partition",
				   "the subnet manager knows no path from %s to %s",
				   agent->port->name, address_text(gid).text);
	return step_broken("subnet", "read the subnet manager's log",
			   "the subnet manager refuses the query, with status 0x%04x", status);
}

bool check_subnet_path(const struct port *port, const struct address *gid,
		       const struct service *service)
{
	struct agent agent = {
		port, service, umad_open_port(port->umad.ca_name, port->umad.portnum), -1,
	};
	bool healthy;

	if (agent.fd >= 0)
		agent.id = umad_register(agent.fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0,
					 NULL);
	if (agent.id >= 0)
		healthy = ask_and_report(&agent, gid);
	else
		healthy = step_warning("subnet", "not asked: %s needs root, and modprobe ib_umad",
				       port->name);
	if (agent.fd >= 0)
		umad_close_port(agent.fd);
	return healthy;
}
