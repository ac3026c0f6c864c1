// SPDX-License-Identifier: GPL-2.0
/* Each port has a writer and a reader, which use whichever module their node runs. */

#include "legacy/story.h"

/* A stall has reached the other side long before this, if nothing holds it up. */
#define TELLING_NS	(300 * MS)

static struct rdsib_endpoint name_of(const struct side *side, u16 number)
{
	return (struct rdsib_endpoint) { node_address(side->host->index, 0, story.v6), 0, number };
}

static void send_by_linux(struct port *from, u16 to, struct message *message)
{
	struct linux_message *sent = linux_message_alloc();

	sim_wait_until(&linux_node.queued_bytes, !linux_map_has(linux_node.peer_map, to) &&
		       linux_node.queued_bytes < story.sndbuf, SIM_NEVER);
	*sent = (struct linux_message) { .from = from->number, .to = to, .tag = message };
	if (message) {
		sent->len = message->len;
		sent->data = ledger_payload(message);
		loan_prepare_rdma(message, sent);
	}
	totals_note(FEAT_CREDITS, linux_node.on.flow_control);
	/* No crash may come between the acceptance and the queue. */
	local_bh_disable();
	if (message)
		message->may_vanish = false;
	linux_send(sent);
	local_bh_enable();
}

static bool error_has_cause(int err, u32 len)
{
	if (err == -EMSGSIZE)
		return len > LINUX_LONGEST;
	return (err == -ENOMEM && planned(FAULT(MEMORY))) || signal_pending(current);
}

static int send_by_rdsib(struct port *from, u16 to, struct node_message *call)
{
	int result;

	call->name = name_of(from->side->other, to);
	result = node_send(&from->sock, call);
	sim_require(result >= 0 || error_has_cause(result, call->parts[0].iov_len),
		    "a send fails: %d", result);
	return min(result, 0);
}

/* With rdsib, a control message of @type goes along, unless its @len is 0. */
int program_send(struct message *message, int type, const void *cmsg, size_t len)
{
	u64 control[16];
	struct node_message call = { .control = control };
	int err = 0;

	sim_trace("port %u writes message %u for port %u, %u bytes", message->from->number,
		  message->id, message->to->number, message->len);
	if (message->by_linux) {
		message->may_vanish = true;
		send_by_linux(message->from, message->to->number, message);
		return 0;
	}
	call.parts[0] = (struct kvec) { (void *)ledger_payload(message), message->len };
	if (len)
		node_add_cmsg(&call, type, cmsg, len);
	err = send_by_rdsib(message->from, message->to->number, &call);
	sim_require(!err || !message->reads, "a message arrives although its send fails");
	message->refused = err;
	return err;
}

static u32 draw_length(const struct side *side)
{
	u32 longest = side->module == LINUX ? min_t(u32, story.longest, LINUX_LONGEST) :
					      story.longest;

	if (story.flood && side->module == LINUX)
		return LINUX_LONGEST;
	if (sim_one_in(16))
		return sim_one_in(2) ? 0 : longest;
	if (sim_one_in(4))
		return min(sim_between(1, 3) * LINUX_FRAGMENT + sim_below(3) - 1, longest);
	return sim_spread(sizeof(u32), longest);
}

static void ping(struct port *port)
{
	port->pings++;
	if (port->side->module == LINUX)
		send_by_linux(port, 0, NULL);
	else
		port->pings -= !!send_by_rdsib(port, 0, &(struct node_message) {});
}

static void write_once(struct port *port)
{
	struct port *to = &port->side->other->ports[sim_below(PORTS)];

	if (story.pings && sim_one_in(8))
		ping(port);
	else if (!story.lends || !sim_one_in(4) || !loan_offer(port, to))
		program_send(ledger_write(port, to, draw_length(port->side)), 0, NULL, 0);
	port->to_write--;
	if (story.faulty && sim_one_in(3))
		sim_sleep(sim_below(4 * story.pause));
}

static void end_task(struct side *side)
{
	side->tasks--;
	sim_wake(side);
}

static void run_writer(void *arg)
{
	struct port *port = arg;

	while (!port->side->closing) {
		if (loans_work(port))
			continue;
		if (port->to_write)
			write_once(port);
		else
			sim_wait(port, SIM_NEVER);
	}
	end_task(port->side);
}

static void take_message(struct port *port, u16 from, const u8 *data, u32 len, u64 cookie,
			 u32 used_key)
{
	const struct message *message;

	if (!from) {
		sim_require(!len && (++port->pongs <= port->pings || side_lapses(port->side) ||
				     side_lapses(port->side->other)), "a pong answers no ping");
		return;
	}
	message = ledger_read(port, from, data, len);
	sim_require(message->loan || (!cookie && !used_key), "a plain message names a key");
	if (message->loan && message->reads == 1)
		loan_arrives(message, cookie, used_key);
}

/* Linux's RDS has the message for good once it is queued on a socket. */
void program_deliver(const struct linux_message *arrived)
{
	struct port *port = story.far.ports;

	while (port->number != arrived->to)
		sim_require(++port < story.far.ports + PORTS, "a message is for a strange port");
	if (linux_map_has(linux_node.own_map, port->number) && arrived->from)
		sim_require(sim_now < port->congested_at + TELLING_NS ||
			    !story_has_been_calm(sim_now - TELLING_NS),
			    "a message comes for a port that has long been congested");
	take_message(port, arrived->from, arrived->data, arrived->len, arrived->cookie,
		     arrived->used_key);
	if (port->unread < port->rcvbuf)
		port->congested_at = sim_now;
	port->unread += arrived->len;
	linux_set_congested(port->number, port->unread >= port->rcvbuf);
	sim_wake(&port->unread);
}

static u64 draw_reading_pause(void)
{
	if (!story.faulty || !story.slow_readers)
		return 0;
	return story.flood || sim_one_in(6) ? sim_spread(MS, 2000 * MS) : 0;
}

static void run_linux_reader(void *arg)
{
	struct port *port = arg;

	for (;;) {
		sim_wait_until(&port->unread, port->unread, SIM_NEVER);
		sim_sleep(draw_reading_pause());
		totals_note(FEAT_STALL_HEEDED, port->unread >= port->rcvbuf &&
			    sim_now > port->congested_at + TELLING_NS);
		port->unread = 0;
		linux_set_congested(port->number, false);
	}
}

/* A session learns that a port is full by delivering to it. */
static void pause_reading(struct port *port, u64 pause)
{
	u64 before = node_unread_payload(&port->sock), unread;

	sim_sleep(pause);
	unread = node_unread_payload(&port->sock);
	if (unread == before || unread < 2 * port->rcvbuf || !story.faulty)
		return;
	sim_sleep(TELLING_NS);
	if (!story_has_been_calm(sim_now - pause - TELLING_NS))
		return;
	sim_require(linux_map_has(linux_node.peer_map, port->number),
		    "Linux's RDS is not told that port %u is full", port->number);
	totals_note(FEAT_STALL_TOLD, 1);
}

static void read_once(struct port *port, u8 *buffer)
{
	u64 control[32], cookie = 0;
	struct node_message call = {
		.parts = { { buffer, story.longest + sizeof(u64) } },
		.control = control, .control_len = sizeof(control),
	};
	int len = node_receive(&port->sock, &call);
	struct msghdr header = { .msg_control = control, .msg_controllen = call.control_len };
	struct cmsghdr *cmsg;

	if (len < 0) {
		sim_require(signal_pending(current), "a receive fails: %d", len);
		return;
	}
	for_each_cmsghdr(cmsg, &header) {
		if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS)
			loan_status(CMSG_DATA(cmsg));
		else if (cmsg->cmsg_type == RDS_CMSG_RDMA_DEST)
			memcpy(&cookie, CMSG_DATA(cmsg), sizeof(cookie));
	}
	if (!ipv6_addr_any(&call.name.addr))
		take_message(port, call.name.port, buffer, len, cookie, 0);
}

static void run_rdsib_reader(void *arg)
{
	struct port *port = arg;
	u8 *buffer = sim_alloc(NULL, story.longest + sizeof(u64), 0);

	while (!port->side->closing) {
		read_once(port, buffer);
		if (story.slow_readers)
			pause_reading(port, draw_reading_pause());
	}
	end_task(port->side);
}

static void open_socket(struct port *port)
{
	struct rdsib_endpoint name = name_of(port->side, port->number);
	struct socket *sock = &port->sock;

	while (node_socket(sock))
		sim_sleep(MS);
	sock->sk->sk_sndbuf = 2 * story.sndbuf;
	sock->sk->sk_rcvbuf = 2 * port->rcvbuf;
	sock->ops->ioctl(sock, SIOCRDSSETTOS, (unsigned long)&story.settings.tos);
	while (node_bind(sock, &name))
		sim_sleep(MS);
}

/* What the ports had yet to write under an earlier module, they write now, and some more. */
void programs_start(struct side *side)
{
	for_each_port(port, side) {
		if (side->module == RDSIB)
			open_socket(port);
		port->unread = 0;
		port->to_write += side->restarts ? sim_below(8) : 0;
	}
	for_each_port(port, side) {
		bool rdsib = side->module == RDSIB;

		port->writer = sim_spawn(side->host, run_writer, port);
		port->reader = sim_spawn(side->host, rdsib ? run_rdsib_reader : run_linux_reader,
					 port);
		side->tasks += 2;
	}
}
