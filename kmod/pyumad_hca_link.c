// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The data path: work requests become frames, and frames that pass an HCA's
 * checks become completions. Whatever is given a port, QP or CQ runs under
 * hca->lock.
 */
#include "pyumad_hca.h"

#define PERMISSIVE_LID		0xffff
#define PKEY_FULL_MEMBER	0x8000
#define LINK_LOCAL_PREFIX	0xfe80000000000000ULL
#define GRH_VERSION		6
#define GRH_NEXT_HEADER		0x1b
/* BTH, DETH, the MAD and the ICRC */
#define GRH_PAYLOAD		(12 + 8 + IB_MGMT_MAD_SIZE + 4)
#define RECEIVE_SIZE		(sizeof(struct ib_grh) + IB_MGMT_MAD_SIZE)
/* How long a writer waits for the MAD layer to post a buffer. */
#define BUFFER_WAIT		(HZ / 10)

static u16 path_mask(const struct hca_port *port)
{
	return BIT(port->info.lmc) - 1;
}

static bool owns_lid(const struct hca_port *port, u16 lid)
{
	return port->info.lid && !((lid ^ port->info.lid) & ~path_mask(port));
}

static bool owns_gid(const struct hca_port *port, const union ib_gid *gid)
{
	u64 prefix = be64_to_cpu(gid->global.subnet_prefix);
	u64 guid = be64_to_cpu(gid->global.interface_id);
	int i;

	if (prefix != port->info.subnet_prefix && prefix != LINK_LOCAL_PREFIX)
		return false;
	if (guid == IB_SA_WELL_KNOWN_GUID)
		return port->client_capabilities & IB_PORT_SM;
	for (i = 0; guid && i < PYUMAD_HCA_GUIDS; i++)
		if (port->info.guids[i] == guid)
			return true;
	return false;
}

/* Two keys match if they name one partition and at least one is a full member. */
static int find_pkey(const struct hca_port *port, u16 pkey)
{
	int i, found = -1;

	if (!(pkey & ~PKEY_FULL_MEMBER))
		return -1;
	for (i = 0; i < PYUMAD_HCA_PKEYS; i++) {
		u16 own = port->info.pkeys[i];

		if ((own ^ pkey) & ~PKEY_FULL_MEMBER)
			continue;
		if (own & PKEY_FULL_MEMBER)
			return i;
		if (pkey & PKEY_FULL_MEMBER)
			found = i;
	}
	return found;
}

static void add_completion(struct hca_cq *cq, const struct ib_wc *wc)
{
	kfifo_put(&cq->completions, *wc);
	if (cq->armed) {
		cq->armed = false;
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
	}
}

/* QP0 is how a port gets its state, LID and keys, so only QP1 depends on them. */
static enum hca_counter admit(const struct hca_port *port,
			      const struct pyumad_hca_frame *frame, u16 *pkey_index)
{
	const struct ib_grh *grh = (const void *)frame->grh;
	int index;

	if (frame->dest_qp == 0)
		return HCA_RX_PACKETS;
	if (port->info.state < IB_PORT_ARMED)
		return HCA_RX_PORT_INACTIVE;
	if (frame->dest_qp != 1 || !owns_lid(port, frame->dlid) ||
	    (frame->kind == PYUMAD_HCA_GLOBAL_PACKET && !owns_gid(port, &grh->dgid)))
		return HCA_RX_BAD_ADDRESS;
	index = find_pkey(port, frame->pkey);
	if (index < 0)
		return HCA_RX_BAD_PKEY;
	*pkey_index = index;
	return frame->qkey == IB_QP1_QKEY ? HCA_RX_PACKETS : HCA_RX_BAD_QKEY;
}

/* Returns the counter that tells what became of the frame. */
static enum hca_counter deliver(struct hca_port *port, const struct pyumad_hca_frame *frame)
{
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = RECEIVE_SIZE,
		.src_qp = frame->source_qp,
		.slid = frame->slid,
		.sl = frame->sl,
		.port_num = frame->port,
	};
	enum hca_counter verdict = admit(port, frame, &wc.pkey_index);
	struct hca_buffer buffer;
	struct hca_qp *qp;

	if (verdict != HCA_RX_PACKETS)
		return verdict;
	qp = port->qps[frame->dest_qp];
	if (!qp || kfifo_is_full(&to_cq(qp->ib.recv_cq)->completions) ||
	    !kfifo_get(&qp->buffers, &buffer))
		return HCA_RX_QUEUE_FULL;

	if (frame->kind == PYUMAD_HCA_GLOBAL_PACKET) {
		wc.wc_flags = IB_WC_GRH;
		memcpy(buffer.data, frame->grh, sizeof(frame->grh));
	}
	memcpy(buffer.data + sizeof(frame->grh), frame->mad, sizeof(frame->mad));
	if (frame->dlid != PERMISSIVE_LID)
		wc.dlid_path_bits = frame->dlid & path_mask(port);
	wc.wr_cqe = buffer.cqe;
	wc.qp = &qp->ib;
	add_completion(to_cq(qp->ib.recv_cq), &wc);
	return HCA_RX_PACKETS;
}

static void build_grh(struct ib_grh *grh, const struct hca_port *port,
		      const struct ib_global_route *route)
{
	grh->version_tclass_flow = cpu_to_be32(GRH_VERSION << 28 | route->traffic_class << 20 |
					       (route->flow_label & IB_GRH_FLOWLABEL_MASK));
	grh->paylen = cpu_to_be16(GRH_PAYLOAD);
	grh->next_hdr = GRH_NEXT_HEADER;
	grh->hop_limit = route->hop_limit;
	grh->sgid = hca_gid(port, route->sgid_index);
	grh->dgid = route->dgid;
}

static int build_frame(struct pyumad_hca_frame *frame, const struct hca_port *port,
		       const struct ib_qp *qp, const struct ib_ud_wr *wr)
{
	const struct rdma_ah_attr *address = &to_ah(wr->ah)->attr;
	size_t size = 0;
	int i;

	if (wr->pkey_index >= PYUMAD_HCA_PKEYS)
		return -EINVAL;
	*frame = (struct pyumad_hca_frame) {
		.kind = PYUMAD_HCA_PACKET,
		.port = qp->port,
		.sl = rdma_ah_get_sl(address) & 0xf,
		.slid = port->info.lid | (rdma_ah_get_path_bits(address) & path_mask(port)),
		.dlid = rdma_ah_get_dlid(address),
		.pkey = port->info.pkeys[wr->pkey_index],
		.source_qp = qp->qp_num,
		.dest_qp = wr->remote_qpn & IB_QPN_MASK,
		.qkey = wr->remote_qkey,
	};
	/* The high bit asks for the sending QP's own Q_Key. */
	if (wr->remote_qkey & IB_QP_SET_QKEY)
		frame->qkey = qp->qp_num ? IB_QP1_QKEY : 0;
	if (frame->dlid == PERMISSIVE_LID)
		frame->slid = PERMISSIVE_LID;
	if (rdma_ah_get_ah_flags(address) & IB_AH_GRH) {
		frame->kind = PYUMAD_HCA_GLOBAL_PACKET;
		build_grh((struct ib_grh *)frame->grh, port, rdma_ah_read_grh(address));
	}
	for (i = 0; i < wr->wr.num_sge; i++) {
		const struct ib_sge *sge = &wr->wr.sg_list[i];

		if (sge->length > sizeof(frame->mad) - size)
			return -EINVAL;
		memcpy(frame->mad + size, (void *)(uintptr_t)sge->addr, sge->length);
		size += sge->length;
	}
	return 0;
}

static enum hca_counter transmit(struct hca *hca, struct hca_port *port,
				 const struct pyumad_hca_frame *frame)
{
	if (frame->source_qp == 1) {
		if (port->info.state != IB_PORT_ACTIVE)
			return HCA_TX_PORT_INACTIVE;
		if (port->info.flags & PYUMAD_HCA_LOOPBACK && owns_lid(port, frame->dlid)) {
			port->counters[deliver(port, frame)]++;
			return HCA_TX_PACKETS;
		}
	}
	if (!kfifo_in(&hca->sent, frame, 1))
		return HCA_TX_QUEUE_FULL;
	wake_up_interruptible(&hca->readable);
	return HCA_TX_PACKETS;
}

/* A send completes at once: the MAD layer waits for it, and user space may be stopped. */
static int send_one(struct hca *hca, struct ib_qp *qp, const struct ib_send_wr *wr)
{
	struct ib_wc wc = { .wr_cqe = wr->wr_cqe, .opcode = IB_WC_SEND, .qp = qp };
	struct hca_port *port = hca_port(hca, qp->port);
	struct hca_cq *cq = to_cq(qp->send_cq);
	struct pyumad_hca_frame frame;
	int err;

	if (wr->opcode != IB_WR_SEND)
		return -EINVAL;
	if (kfifo_is_full(&cq->completions))
		return -ENOMEM;
	err = build_frame(&frame, port, qp, ud_wr(wr));
	if (err)
		return err;
	add_completion(cq, &wc);
	port->counters[transmit(hca, port, &frame)]++;
	return 0;
}

static int add_buffer(struct hca_qp *qp, const struct ib_recv_wr *wr)
{
	struct hca_buffer buffer = { .cqe = wr->wr_cqe };

	if (wr->num_sge != 1 || wr->sg_list->length < RECEIVE_SIZE)
		return -EINVAL;
	buffer.data = (void *)(uintptr_t)wr->sg_list->addr;
	return kfifo_put(&qp->buffers, buffer) ? 0 : -ENOMEM;
}

int hca_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **bad_wr)
{
	struct hca *hca = to_hca(qp->device);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&hca->lock, flags);
	for (; wr && !err; wr = wr->next) {
		*bad_wr = wr;
		err = send_one(hca, qp, wr);
	}
	spin_unlock_irqrestore(&hca->lock, flags);
	return err;
}

int hca_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr)
{
	struct hca *hca = to_hca(qp->device);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&hca->lock, flags);
	for (; wr && !err; wr = wr->next) {
		*bad_wr = wr;
		err = add_buffer(to_qp(qp), wr);
	}
	spin_unlock_irqrestore(&hca->lock, flags);
	if (wq_has_sleeper(&hca->buffer_posted))
		wake_up(&hca->buffer_posted);
	return err;
}

static bool try_receive(struct hca *hca, const struct pyumad_hca_frame *frame, bool last_try)
{
	struct hca_port *port = hca_port(hca, frame->port);
	enum hca_counter verdict;
	bool settled;

	spin_lock_irq(&hca->lock);
	verdict = deliver(port, frame);
	settled = verdict != HCA_RX_QUEUE_FULL || last_try;
	if (settled)
		port->counters[verdict]++;
	spin_unlock_irq(&hca->lock);
	return settled;
}

/*
 * One write can hold more frames than the receive queue, and no link is that
 * fast. Pace the writer rather than make loss depend on the scheduler.
 */
void hca_receive(struct hca *hca, const struct pyumad_hca_frame *frame)
{
	if (!wait_event_timeout(hca->buffer_posted, try_receive(hca, frame, false), BUFFER_WAIT))
		try_receive(hca, frame, true);
}
