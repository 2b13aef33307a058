// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Many RMPP transfers at once. See rmpp_endpoint.h. */

#include "rmpp_table.h"

/* Enough for a small message at once, without trusting a large announcement. */
#define FIRST_CAPACITY		4096

static bool is_response(const u8 *mad)
{
	return mad[RMPP_AT_METHOD] & RMPP_METHOD_RESPONSE;
}

static u8 data_offset_of(const u8 *mad)
{
	return rmpp_data_offset(mad[RMPP_AT_CLASS]);
}

/* Whether a packet is meant to open a transfer, even if it is malformed. */
static bool is_opening(const struct rmpp_header *hdr)
{
	if (hdr->type >= RMPP_TYPE_ACK && hdr->type <= RMPP_TYPE_ABORT)
		return false;
	return hdr->segment == 1 || (hdr->flags & RMPP_FLAG_FIRST);
}

static bool is_two_sided(const struct rmpp_transaction *t)
{
	return t->key.ours && t->outgoing.timeout_ms;
}

static u64 timeout_of(const struct rmpp_message *message)
{
	return message->timeout_ms * 1000000ULL;
}

static void wake_by(struct rmpp_endpoint *ep, u64 deadline)
{
	if (deadline < ep->deadline)
		ep->deadline = deadline;
}

static void schedule_timers(struct rmpp_endpoint *ep, struct rmpp_transaction *t)
{
	if (t->sending)
		wake_by(ep, t->tx.deadline);
	if (t->receiving)
		wake_by(ep, t->rx.deadline);
}

/* After any change: keep @t open, remember it while echoes may come, or end it. */
static void settle(struct rmpp_endpoint *ep, struct rmpp_transaction *t, u64 now)
{
	if (t->sending || t->receiving) {
		if (t->remembered)
			rmpp_table_reopen(ep, t);
		schedule_timers(ep, t);
		return;
	}

	if (rmpp_receiver_done(&t->rx) || is_two_sided(t))
		rmpp_table_remember(ep, t, now);
	else
		rmpp_table_remove(ep, t);
	if (ep->open.next == &ep->open)
		ep->deadline = RMPP_NEVER;
	rmpp_table_prune(ep, now);
}

/* Packets */

void rmpp_packet_copy(const struct rmpp_packet *packet, u8 *mad)
{
	u32 offset = data_offset_of(packet->headers);

	memcpy(mad, packet->headers, offset);
	if (packet->size)
		memcpy(mad + offset, packet->data, packet->size);
	offset += packet->size;
	memset(mad + offset, 0, RMPP_MAD_SIZE - offset);
}

static bool transmit(struct rmpp_endpoint *ep, const struct rmpp_message *via,
		     struct rmpp_packet *packet, struct rmpp_header hdr)
{
	hdr.resp_time = ep->timers.own_resp_time;
	rmpp_format(packet->headers, &hdr);
	return ep->ops->transmit(ep, via, packet);
}

/* A packet of our own transfer. */
static struct rmpp_packet packet_of(const struct rmpp_transaction *t)
{
	struct rmpp_packet packet = { .size = 0 };

	memcpy(packet.headers, t->headers, sizeof(packet.headers));
	return packet;
}

/* A packet in reply to the peer's: the same headers, the other direction. */
static struct rmpp_packet reply_to(const struct rmpp_message *message)
{
	struct rmpp_packet packet = { .size = 0 };

	memcpy(packet.headers, message->mad, data_offset_of(message->mad));
	packet.headers[RMPP_AT_METHOD] ^= RMPP_METHOD_RESPONSE;
	return packet;
}

static void send_ack(struct rmpp_endpoint *ep, const struct rmpp_message *to,
		     u32 segment, u32 window_last, u32 timeout_ms)
{
	struct rmpp_packet packet = reply_to(to);
	struct rmpp_header hdr = {
		.type = RMPP_TYPE_ACK,
		.segment = segment,
		.length = window_last,
	};

	packet.timeout_ms = timeout_ms;
	transmit(ep, to, &packet, hdr);
}

static void send_abort(struct rmpp_endpoint *ep, const struct rmpp_message *via,
		       struct rmpp_packet packet, u8 status)
{
	struct rmpp_header hdr = { .type = RMPP_TYPE_ABORT, .status = status };

	if (status == RMPP_STATUS_NO_RESOURCES)
		hdr.type = RMPP_TYPE_STOP;
	transmit(ep, via, &packet, hdr);
}

static void send_window(struct rmpp_endpoint *ep, struct rmpp_transaction *t)
{
	struct rmpp_packet packet = packet_of(t);
	struct rmpp_header hdr;
	struct rmpp_span data;

	while (!ep->blocked && rmpp_sender_next(&t->tx, &hdr, &data)) {
		packet.data = t->outgoing.mad + t->tx.data_offset + data.offset;
		packet.size = data.size;
		if (!transmit(ep, &t->outgoing, &packet, hdr)) {
			t->tx.sent--;
			ep->blocked = true;
		}
	}
}

/* The ends of transfers */

static void end_send(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
		     u8 status)
{
	t->sending = false;
	ep->sending.open--;
	ep->sending.bytes -= t->outgoing.size;
	ep->ops->sent(ep, &t->outgoing, status);
}

static void end_receive(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
			u8 status)
{
	t->receiving = false;
	ep->receiving.open--;
	ep->receiving.bytes -= t->incoming.size;
	t->incoming.size = t->rx.data_offset;
	if (status)
		t->rx.count = 0;	/* never ACK what was not delivered */
	else
		t->incoming.size += rmpp_receiver_size(&t->rx);
	ep->ops->received(ep, &t->incoming, status);
}

static void fail(struct rmpp_endpoint *ep, struct rmpp_transaction *t, u8 status)
{
	if (t->sending)
		end_send(ep, t, status);
	if (t->receiving)
		end_receive(ep, t, status);
}

/* End @t for a reason that no packet brought, and tell the peer. */
static void give_up(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
		    u8 status)
{
	if (t->sending)
		send_abort(ep, &t->outgoing, packet_of(t), status);
	else if (t->receiving)
		send_abort(ep, &t->incoming, reply_to(&t->incoming), status);
	fail(ep, t, status);
}

/* An answer proves that its request arrived, even if the final ACK did not. */
static void take_answer_as_ack(struct rmpp_endpoint *ep,
			       struct rmpp_transaction *t)
{
	if (t->sending && is_two_sided(t))
		end_send(ep, t, RMPP_STATUS_NORMAL);
}

/* Events */

/* Make room for @need bytes: half as much again, within what can be needed. */
static bool reserve(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
		    u64 need)
{
	u64 have = t->incoming.size, size = have + have / 2;
	u64 most = ep->limits.max_message;
	u64 announced = t->rx.data_offset +
			(u64)t->rx.count * (RMPP_MAD_SIZE - t->rx.data_offset);

	if (need <= have)
		return true;
	if (t->rx.count && announced < most)
		most = announced;
	if (need > most || ep->receiving.bytes + need - have > ep->limits.max_bytes)
		return false;

	if (size < FIRST_CAPACITY)
		size = FIRST_CAPACITY;
	if (size > most)
		size = most;
	if (size < need || ep->receiving.bytes + size - have > ep->limits.max_bytes)
		size = need;
	if (!ep->ops->grow(ep, &t->incoming, size))
		return false;
	t->incoming.size = size;
	ep->receiving.bytes += size - have;
	return true;
}

/* Even a transfer that is refused begins, so that the host hears why it ended. */
static u8 begin_receive(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
			const struct rmpp_message *first,
			const struct rmpp_header *hdr, u64 now)
{
	u8 offset = data_offset_of(first->mad);

	t->incoming = (struct rmpp_message) { .size = RMPP_MAD_SIZE };
	if (!ep->ops->begin(ep, &t->incoming, first))
		return RMPP_STATUS_NO_RESOURCES;
	take_answer_as_ack(ep, t);
	memcpy(t->incoming.mad, first->mad, offset);
	rmpp_receiver_start(&t->rx, &ep->timers, offset, ep->limits.window, now);
	t->rx_method = first->mad[RMPP_AT_METHOD];
	t->receiving = true;
	ep->receiving.open++;
	ep->receiving.bytes += RMPP_MAD_SIZE;

	/* A message of one segment is never left open, so it always fits. */
	if (!(hdr->flags & RMPP_FLAG_LAST) &&
	    (ep->receiving.open > ep->limits.max_open ||
	     ep->receiving.bytes > ep->limits.max_bytes ||
	     offset + rmpp_least_size(offset, hdr) > ep->limits.max_message))
		return RMPP_STATUS_NO_RESOURCES;
	return RMPP_STATUS_NORMAL;
}

static u8 on_data(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
		  const struct rmpp_message *segment,
		  const struct rmpp_header *hdr, u64 now)
{
	struct rmpp_receipt receipt;
	u64 at;
	u8 status;

	if (!t->receiving && !rmpp_receiver_done(&t->rx)) {
		if (hdr->segment != 1)
			return RMPP_STATUS_NORMAL;
		status = begin_receive(ep, t, segment, hdr, now);
		if (status)
			return status;
	}
	if (segment->mad[RMPP_AT_METHOD] != t->rx_method)
		return RMPP_STATUS_NORMAL;

	status = rmpp_receiver_data(&t->rx, &ep->timers, hdr, now, &receipt);
	if (status)
		return status;
	if (receipt.store.size) {
		at = (u64)t->rx.data_offset + receipt.store.offset;
		if (!reserve(ep, t, at + receipt.store.size))
			return RMPP_STATUS_NO_RESOURCES;
		memcpy(t->incoming.mad + at, segment->mad + t->rx.data_offset,
		       receipt.store.size);
	}
	if (receipt.ack)
		send_ack(ep, segment, t->rx.acked, t->rx.window_last, 0);
	if (t->receiving && rmpp_receiver_done(&t->rx))
		end_receive(ep, t, RMPP_STATUS_NORMAL);
	return RMPP_STATUS_NORMAL;
}

static u8 on_ack(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
		 const struct rmpp_message *segment,
		 const struct rmpp_header *hdr, u64 now)
{
	u8 status;

	if (!t->sending) {
		if (!t->key.ours && !hdr->segment)
			t->reply_window = hdr->length;
		return RMPP_STATUS_NORMAL;
	}

	if (!rmpp_sender_done(&t->tx)) {
		status = rmpp_sender_ack(&t->tx, &ep->timers, hdr, now);
		if (status)
			return status;
		send_window(ep, t);
		if (!rmpp_sender_done(&t->tx))
			return RMPP_STATUS_NORMAL;
		t->tx.deadline = now + timeout_of(&t->outgoing);
	}

	if (is_two_sided(t))	/* the turnaround, repeated for repeated ACKs */
		send_ack(ep, segment, 0, 1, t->outgoing.timeout_ms);
	else
		end_send(ep, t, RMPP_STATUS_NORMAL);
	return RMPP_STATUS_NORMAL;
}

static u8 dispatch(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
		   const struct rmpp_message *segment,
		   const struct rmpp_header *hdr, u64 now)
{
	if (hdr->type == RMPP_TYPE_DATA)
		return on_data(ep, t, segment, hdr, now);
	if (hdr->type == RMPP_TYPE_ACK)
		return on_ack(ep, t, segment, hdr, now);
	fail(ep, t, hdr->status);
	return RMPP_STATUS_NORMAL;
}

static void on_send_timeout(struct rmpp_endpoint *ep, struct rmpp_transaction *t,
			    u64 now)
{
	u8 status;

	if (rmpp_sender_done(&t->tx)) {
		end_send(ep, t, RMPP_STATUS_NO_ANSWER);
		return;
	}
	status = rmpp_sender_expire(&t->tx, &ep->timers, now);
	if (status)
		give_up(ep, t, status);
	else
		send_window(ep, t);
}

/* Entry points */

/* @segment is a MAD from the wire. It is not kept. */
enum rmpp_verdict rmpp_endpoint_receive(struct rmpp_endpoint *ep,
					const struct rmpp_peer *peer,
					const struct rmpp_message *segment,
					u64 now)
{
	struct rmpp_transaction *t;
	struct rmpp_header hdr;
	struct rmpp_key key;
	u8 status;

	if (segment->size < RMPP_HEADER_END || !data_offset_of(segment->mad))
		return RMPP_PLAIN;
	rmpp_table_prune(ep, now);
	key = rmpp_key_of(peer, segment->mad, is_response(segment->mad));
	t = rmpp_table_find(ep, &key);

	if (!rmpp_is_active(segment->mad)) {
		if (t && key.ours) {
			take_answer_as_ack(ep, t);
			settle(ep, t, now);
		}
		return RMPP_PLAIN;
	}
	if (segment->size != RMPP_MAD_SIZE)
		return RMPP_INVALID;

	status = rmpp_parse(segment->mad, &hdr);
	if (!t && is_opening(&hdr)) {
		t = rmpp_table_add(ep, &key);
		if (t && status)	/* only so that the host hears of the fault */
			begin_receive(ep, t, segment, &hdr, now);
		else if (!t && !status)
			status = RMPP_STATUS_NO_RESOURCES;
	}
	if (!status && t)
		status = dispatch(ep, t, segment, &hdr, now);

	/* Two peers that differ in version would trade ABORTs for ever. */
	if (status && !(hdr.type == RMPP_TYPE_ABORT && hdr.version != RMPP_VERSION))
		send_abort(ep, segment, reply_to(segment), status);
	if (status && t)
		fail(ep, t, status);
	if (t)
		settle(ep, t, now);
	return RMPP_TAKEN;
}

/* If it is taken, message->mad must stay as it is until ops->sent(). */
enum rmpp_verdict rmpp_endpoint_send(struct rmpp_endpoint *ep,
				     const struct rmpp_peer *peer,
				     const struct rmpp_message *message, u64 now)
{
	enum rmpp_verdict plain = message->size > RMPP_MAD_SIZE ? RMPP_TOO_BIG :
								  RMPP_PLAIN;
	struct rmpp_transaction *t;
	struct rmpp_key key;
	u8 offset;

	if (message->size < RMPP_HEADER_END || !data_offset_of(message->mad))
		return plain;
	offset = data_offset_of(message->mad);
	key = rmpp_key_of(peer, message->mad, !is_response(message->mad));
	t = rmpp_table_find(ep, &key);

	/* Asking again calls for a new answer, not a duplicate of the last. */
	if (t && key.ours && t->remembered) {
		rmpp_table_remove(ep, t);
		t = NULL;
	}
	if (!rmpp_is_active(message->mad))
		return plain;
	if (message->size < offset)
		return RMPP_INVALID;
	if (t && t->sending)
		return RMPP_DUPLICATE;
	if (message->size > ep->limits.max_message)
		return RMPP_TOO_BIG;
	if (ep->sending.open >= ep->limits.max_open ||
	    ep->sending.bytes + message->size > ep->limits.max_bytes)
		return RMPP_REFUSED;
	if (!t)
		t = rmpp_table_add(ep, &key);
	if (!t)
		return RMPP_REFUSED;

	t->outgoing = *message;
	memcpy(t->headers, message->mad, offset);
	t->sending = true;
	ep->sending.open++;
	ep->sending.bytes += message->size;
	rmpp_sender_start(&t->tx, &ep->timers, offset, message->size - offset,
			  t->reply_window, timeout_of(message), now);
	send_window(ep, t);
	settle(ep, t, now);
	return RMPP_TAKEN;
}

/*
 * Whether the endpoint has taken over the timing of a request of ours, so that
 * a timeout from the MAD layer below means nothing. Reads 24 bytes.
 */
bool rmpp_endpoint_knows(struct rmpp_endpoint *ep, const struct rmpp_peer *peer,
			 const u8 *request)
{
	struct rmpp_key key = rmpp_key_of(peer, request, true);

	return rmpp_table_find(ep, &key);
}

/* Call once ep->deadline has passed. Progress may have left nothing due. */
void rmpp_endpoint_expire(struct rmpp_endpoint *ep, u64 now)
{
	struct rmpp_transaction *t, *following;

	rmpp_table_prune(ep, now);
	if (now < ep->deadline)
		return;

	rmpp_endpoint_resume(ep);
	ep->deadline = RMPP_NEVER;
	for_each_transaction(t, following, &ep->open) {
		if (t->receiving && t->rx.deadline <= now)
			give_up(ep, t, RMPP_STATUS_TOO_LONG);
		if (t->sending && t->tx.deadline <= now)
			on_send_timeout(ep, t, now);
		settle(ep, t, now);
	}
}

/* The wire has room again after ops->transmit() refused a packet. */
void rmpp_endpoint_resume(struct rmpp_endpoint *ep)
{
	struct rmpp_transaction *t, *following;

	if (!ep->blocked)
		return;
	ep->blocked = false;
	for_each_transaction(t, following, &ep->open) {
		if (t->sending)
			send_window(ep, t);
		if (ep->blocked) {
			rmpp_table_start_at(ep, t);	/* so that none starves */
			return;
		}
	}
}

static void forget_list(struct rmpp_endpoint *ep, struct rmpp_link *list,
			u32 agent)
{
	struct rmpp_transaction *t, *following;

	for_each_transaction(t, following, list) {
		if (agent == RMPP_ALL_AGENTS || agent == t->key.agent) {
			give_up(ep, t, RMPP_STATUS_UNSPECIFIED);
			rmpp_table_remove(ep, t);
		}
	}
}

/* Abort an agent's transfers, and free all that is kept for it. */
void rmpp_endpoint_forget(struct rmpp_endpoint *ep, u32 agent)
{
	forget_list(ep, &ep->open, agent);
	forget_list(ep, &ep->finished, agent);
	if (ep->open.next == &ep->open)
		ep->deadline = RMPP_NEVER;
}
