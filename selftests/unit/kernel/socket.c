// SPDX-License-Identifier: GPL-2.0
#include "kernel/kernel.h"

#define DEFAULT_BUFFER	212992
#define ERROR_SIZE	832

size_t iov_iter_count(const struct iov_iter *iter)
{
	size_t count = 0;

	for (int i = 0; i < iter->count; i++)
		count += iter->vectors[i].iov_len;
	return count - iter->offset;
}

/* This goes on to the next vector that has any bytes. @len lies within the present one. */
void iov_iter_advance(struct iov_iter *iter, size_t len)
{
	for (iter->offset += len; iter->count && iter->offset == iter->vectors->iov_len;
	     iter->count--, iter->vectors++)
		iter->offset = 0;
}

int iov_iter_npages(const struct iov_iter *iter, int most)
{
	struct iov_iter rest = *iter;
	int pages = 0;

	for (iov_iter_advance(&rest, 0); rest.count;
	     iov_iter_advance(&rest, iov_iter_single_seg_count(&rest)))
		pages += DIV_ROUND_UP(offset_in_page(iter_iov_addr(&rest)) +
				      iov_iter_single_seg_count(&rest), PAGE_SIZE);
	return min(pages, most);
}

/* Take up to *@len bytes of the first vector that has any. Returns NULL at the end, or a fault. */
static void *advance_iter(struct iov_iter *iter, size_t *len)
{
	void *start;

	iov_iter_advance(iter, 0);
	if (!iter->count || !iter->vectors->iov_base)
		return NULL;
	start = iter_iov_addr(iter);
	*len = min(*len, iov_iter_single_seg_count(iter));
	iov_iter_advance(iter, *len);
	return start;
}

size_t copy_to_iter(const void *from, size_t len, struct iov_iter *iter)
{
	size_t done = 0, part;
	void *to;

	might_sleep();
	for (; (part = len - done) && (to = advance_iter(iter, &part)); done += part)
		memcpy(to, (const char *)from + done, part);
	return done;
}

bool copy_from_iter_full(void *to, size_t len, struct iov_iter *iter)
{
	size_t done = 0, part;
	const void *from;

	might_sleep();
	for (; (part = len - done) && (from = advance_iter(iter, &part)); done += part)
		memcpy((char *)to + done, from, part);
	return done == len;
}

int put_cmsg(struct msghdr *header, int level, int type, int len, const void *data)
{
	struct cmsghdr *cmsg = header->msg_control;
	size_t space = min(CMSG_SPACE(len), header->msg_controllen);

	if (header->msg_controllen < CMSG_LEN(len)) {
		header->msg_flags |= MSG_CTRUNC;
		return 0;
	}
	*cmsg = (struct cmsghdr) { CMSG_LEN(len), level, type };
	memcpy(CMSG_DATA(cmsg), data, len);
	header->msg_control = (char *)cmsg + space;
	header->msg_controllen -= space;
	return 0;
}

struct sock *sk_alloc(struct net *net, int family, gfp_t gfp, const struct proto *proto, int kern)
{
	struct sock *sk = kzalloc(proto->obj_size, gfp);

	if (sk)
		sk->net = net;
	return sk;
}

static void wake_sleepers(struct sock *sk)
{
	wake_up_all(sk_sleep(sk));
}

void sock_init_data(struct socket *sock, struct sock *sk)
{
	sock->sk = sk;
	sk->sk_sndbuf = DEFAULT_BUFFER;
	sk->sk_rcvbuf = DEFAULT_BUFFER;
	sk->sk_sndtimeo = MAX_SCHEDULE_TIMEOUT;
	sk->sk_rcvtimeo = MAX_SCHEDULE_TIMEOUT;
	sk->sk_data_ready = wake_sleepers;
	sk->sk_write_space = wake_sleepers;
	sk->sk_state_change = wake_sleepers;
	sk->sk_error_report = wake_sleepers;
	sk->error_room = DEFAULT_BUFFER / ERROR_SIZE;
	INIT_LIST_HEAD(&sk->sk_error_queue);
	INIT_LIST_HEAD(&sk->sleepers.entries);
}

static void destroy_sock(void *arg)
{
	struct sock *sk = arg;

	sk->sk_destruct(sk);
	kfree(sk);
}

/* The module takes no reference to a socket, so this is the last. */
void sock_put(struct sock *sk)
{
	if (sock_flag(sk, SOCK_RCU_FREE))
		sim_call_rcu(&sk->rcu, destroy_sock, sk);
	else
		destroy_sock(sk);
}

int sock_queue_err_skb(struct sock *sk, struct sk_buff *skb)
{
	sk->errors_refused |= sk->errors == sk->error_room;
	if (sk->errors == sk->error_room || sim_allocation_fails(skb->len))
		return -ENOMEM;
	sk->errors++;
	list_add_tail(&skb->node, &sk->sk_error_queue);
	wake_sleepers(sk);
	return 0;
}

int sock_recv_errqueue(struct sock *sk, struct msghdr *header, int len, int level, int type)
{
	struct sk_buff *skb = list_first_entry_or_null(&sk->sk_error_queue, struct sk_buff, node);
	int copied;

	if (!skb)
		return -EAGAIN;
	list_del(&skb->node);
	sk->errors--;
	copied = copy_to_iter(skb->data, min_t(size_t, len, skb->len), &header->msg_iter);
	put_cmsg(header, level, type, sizeof(skb->ee), &skb->ee);
	kfree_skb(skb);
	return copied;
}

void skb_queue_purge(struct list_head *queue)
{
	struct sk_buff *skb, *next;

	list_for_each_entry_safe(skb, next, queue, node)
		kfree_skb(skb);
	INIT_LIST_HEAD(queue);
}
