// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Addresses, and posting single MADs. All but rmpp_wire_source() need file->lock. */
#include <linux/slab.h>
#include <rdma/ib_verbs.h>

#include "pyumad_rmpp.h"

/* DATA waits its turn at the depth of the MAD layer's send queue; ACKs do not. */
#define MAX_DATA_IN_FLIGHT	128
#define MAX_IN_FLIGHT		4096
#define MAX_UNANSWERED		4096

/* An address handle, shared by the agent's cache and the MADs posted with it. */
struct rmpp_route {
	struct pyumad_rmpp_address address;
	struct ib_ah *ah;
	u32 users;
};

static void route_put(struct rmpp_route *route)
{
	if (!route || --route->users)
		return;
	rdma_destroy_ah(route->ah, RDMA_DESTROY_AH_SLEEPABLE);
	kfree(route);
}

static struct ib_ah *create_ah(struct ib_mad_agent *mad, const struct pyumad_rmpp_address *to)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_IB };

	rdma_ah_set_port_num(&attr, mad->port_num);
	rdma_ah_set_dlid(&attr, to->lid);
	rdma_ah_set_sl(&attr, to->sl);
	rdma_ah_set_path_bits(&attr, to->path_bits);
	if (to->grh_present) {
		rdma_ah_set_grh(&attr, NULL, to->flow_label, to->gid_index, to->hop_limit,
				to->traffic_class);
		rdma_ah_set_dgid_raw(&attr, (void *)to->gid);
	}
	return rdma_create_ah(mad->qp->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
}

static struct rmpp_route *find_route(const struct rmpp_origin *to)
{
	struct rmpp_route **slot = &to->agent->routes[to->address.lid % RMPP_ROUTES];
	struct rmpp_route *route;
	struct ib_ah *ah;

	if (*slot && !memcmp(&(*slot)->address, &to->address, sizeof(to->address)))
		return *slot;

	route = kmalloc(sizeof(*route), RMPP_GFP);
	if (!route)
		return ERR_PTR(-ENOMEM);
	ah = create_ah(to->agent->mad, &to->address);
	if (IS_ERR(ah)) {
		kfree(route);
		return ERR_CAST(ah);
	}
	*route = (struct rmpp_route) { .address = to->address, .ah = ah, .users = 1 };
	route_put(*slot);
	*slot = route;
	return route;
}

/* Whether the address can be sent to at all. */
int rmpp_wire_check(const struct rmpp_origin *to)
{
	return to->address.qpn ? PTR_ERR_OR_ZERO(find_route(to)) : -EINVAL;
}

static u32 *counter_of(struct rmpp_file *file, u32 timeout_ms)
{
	return timeout_ms ? &file->unanswered : &file->in_flight;
}

/* A zeroed MAD, for post(). */
static struct ib_mad_send_buf *prepare(const struct rmpp_origin *to, u32 timeout_ms, u32 token)
{
	u32 *count = counter_of(to->agent->file, timeout_ms);
	struct ib_mad_send_buf *buf;
	struct rmpp_route *route;

	if (*count >= (timeout_ms ? MAX_UNANSWERED : MAX_IN_FLIGHT))
		return ERR_PTR(-ENOBUFS);
	route = find_route(to);
	if (IS_ERR(route))
		return ERR_CAST(route);
	buf = ib_create_send_mad(to->agent->mad, to->address.qpn, to->address.pkey_index, 0,
				 IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA, GFP_KERNEL,
				 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return buf;

	++*count;
	route->users++;
	buf->ah = route->ah;
	buf->timeout_ms = min_t(u32, timeout_ms, INT_MAX);
	buf->context[0] = route;
	buf->context[1] = (void *)(unsigned long)token;
	return buf;
}

/* Returns whether DATA that was held back should be sent now. */
bool rmpp_wire_release(struct rmpp_agent *agent, struct ib_mad_send_buf *buf)
{
	--*counter_of(agent->file, buf->timeout_ms);
	route_put(buf->context[0]);
	ib_free_send_mad(buf);
	return agent->file->in_flight <= MAX_DATA_IN_FLIGHT / 2;
}

static int post(struct rmpp_agent *agent, struct ib_mad_send_buf *buf)
{
	struct ib_mad_hdr *hdr = buf->mad;
	int err;

	/* The MAD layer routes answers by this half of the TID. */
	if (!ib_response_mad(hdr))
		hdr->tid = cpu_to_be64((u64)agent->mad->hi_tid << 32 | (u32)be64_to_cpu(hdr->tid));
	err = ib_post_send_mad(buf, NULL);
	if (err)
		rmpp_wire_release(agent, buf);
	return err;
}

int rmpp_wire_post_mad(const struct rmpp_parcel *parcel, u32 timeout_ms)
{
	struct ib_mad_send_buf *buf = prepare(&parcel->origin, timeout_ms, parcel->token);

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	memcpy(buf->mad, parcel->mad, parcel->size);
	return post(parcel->origin.agent, buf);
}

/* False means "later". Any other failure is a lost packet, which RMPP mends. */
bool rmpp_wire_post_packet(const struct rmpp_origin *to, const struct rmpp_packet *packet)
{
	struct ib_mad_send_buf *buf;

	if (packet->headers[RMPP_AT_TYPE] == RMPP_TYPE_DATA &&
	    to->agent->file->in_flight >= MAX_DATA_IN_FLIGHT)
		return false;
	buf = prepare(to, packet->timeout_ms, 0);
	if (!IS_ERR(buf)) {
		rmpp_packet_copy(packet, buf->mad);
		post(to->agent, buf);
	}
	return true;
}

/* The address and the token that a MAD was posted with. */
void rmpp_wire_describe(struct ib_mad_send_buf *buf, struct rmpp_origin *to, u32 *token)
{
	to->address = ((struct rmpp_route *)buf->context[0])->address;
	*token = (unsigned long)buf->context[1];
}

/* The address to answer a received MAD at. */
int rmpp_wire_source(struct ib_mad_agent *mad, struct ib_mad_recv_wc *recv,
		     struct pyumad_rmpp_address *address)
{
	const struct ib_global_route *grh;
	struct ib_wc *wc = recv->wc;
	struct rdma_ah_attr attr;
	int err;

	*address = (struct pyumad_rmpp_address) {
		.qpn = wc->src_qp,
		.lid = wc->slid,
		.pkey_index = wc->pkey_index,
		.sl = wc->sl,
		.path_bits = wc->dlid_path_bits,
	};
	if (!(wc->wc_flags & IB_WC_GRH))
		return 0;

	err = ib_init_ah_attr_from_wc(mad->device, mad->port_num, wc, recv->recv_buf.grh, &attr);
	if (err)
		return err;
	grh = rdma_ah_read_grh(&attr);
	memcpy(address->gid, grh->dgid.raw, sizeof(address->gid));
	address->grh_present = 1;
	address->gid_index = grh->sgid_index;
	address->hop_limit = grh->hop_limit;
	address->traffic_class = grh->traffic_class;
	address->flow_label = grh->flow_label;
	rdma_destroy_ah_attr(&attr);
	return 0;
}

void rmpp_wire_forget(struct rmpp_agent *agent)
{
	int i;

	for (i = 0; i < RMPP_ROUTES; i++) {
		route_put(agent->routes[i]);
		agent->routes[i] = NULL;
	}
}
