// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Taking messages from user space, and starting them on their way. */
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "pyumad_rmpp.h"

/* Copied in before the limits are applied, besides the message that passes this. */
#define BURST_BYTES	SZ_1M

/* Takes the parcel if it returns PYUMAD_RMPP_STARTED. */
static int send_parcel(struct rmpp_file *file, struct rmpp_parcel *parcel)
{
	struct rmpp_agent *agent = parcel->origin.agent;
	struct rmpp_message message = {
		.mad = parcel->mad,
		.size = parcel->size,
		.timeout_ms = rmpp_is_response(parcel->mad) ? 0 : parcel->timeout_ms,
		.owner = &parcel->origin,
	};
	u64 now = ktime_get_coarse_ns();
	struct rmpp_peer peer;
	int err;

	/* Only the agent's own class: the MAD layer would obey an SMP from any agent. */
	if (!agent || parcel->mad[RMPP_AT_CLASS] != agent->mgmt_class)
		return -EINVAL;
	if (rmpp_ring_is_full(file))
		return -ENOBUFS;
	err = rmpp_wire_check(&parcel->origin);
	if (err)
		return err;

	peer = rmpp_peer_of(&parcel->origin);
	switch (rmpp_endpoint_send(&file->ep, &peer, &message, now)) {
	case RMPP_TAKEN:
		rmpp_arm_timer(file, now);
		return PYUMAD_RMPP_STARTED;
	case RMPP_PLAIN:
		return rmpp_wire_post_mad(parcel, message.timeout_ms) ?: PYUMAD_RMPP_POSTED;
	case RMPP_TOO_BIG:
		return -EMSGSIZE;
	case RMPP_DUPLICATE:
		return -EALREADY;
	case RMPP_REFUSED:
		return -ENOBUFS;
	default:
		return -EINVAL;
	}
}

static struct rmpp_parcel *copy_in(struct rmpp_file *file, struct pyumad_rmpp_submission *slot)
{
	struct pyumad_rmpp_submission submission = *slot;
	struct rmpp_origin to = { .agent = NULL };
	struct rmpp_parcel *parcel;

	barrier();	/* the user may change the slot: never read it again */
	if (submission.size < RMPP_HEADER_END)
		return ERR_PTR(-EINVAL);
	if (submission.size > file->ep.limits.max_message)
		return ERR_PTR(-EMSGSIZE);
	to.address = submission.address;
	parcel = rmpp_parcel_alloc(file, &to, submission.size);
	if (!parcel)
		return ERR_PTR(-ENOMEM);
	if (copy_from_user(parcel->mad, u64_to_user_ptr(submission.buffer), parcel->size)) {
		rmpp_parcel_free(parcel);
		return ERR_PTR(-EFAULT);
	}
	parcel->agent_id = submission.agent;
	parcel->token = submission.token;
	parcel->timeout_ms = submission.timeout_ms;
	parcel->result = &slot->result;
	return parcel;
}

/* One hold of the lock, so that the receive worker gets a burst and not a trickle. */
static void send_burst(struct rmpp_file *file, struct list_head *burst)
{
	struct rmpp_parcel *parcel, *following;
	int result;

	mutex_lock(&file->lock);
	list_for_each_entry_safe(parcel, following, burst, node) {
		list_del(&parcel->node);
		parcel->origin.agent = xa_load(&file->agents, parcel->agent_id);
		result = send_parcel(file, parcel);
		WRITE_ONCE(*parcel->result, result);
		if (result != PYUMAD_RMPP_STARTED)
			rmpp_parcel_free(parcel);
	}
	mutex_unlock(&file->lock);
}

/* Called with user_lock. */
void rmpp_submit(struct rmpp_file *file, u32 count)
{
	struct pyumad_rmpp_submission *slot = file->shared->submissions;
	struct rmpp_parcel *parcel;
	LIST_HEAD(burst);
	u64 bytes = 0;

	for (; count && !fatal_signal_pending(current); count--, slot++) {
		parcel = copy_in(file, slot);
		if (IS_ERR(parcel)) {
			WRITE_ONCE(slot->result, PTR_ERR(parcel));
			continue;
		}
		list_add_tail(&parcel->node, &burst);
		bytes += parcel->size;
		if (bytes >= BURST_BYTES) {
			send_burst(file, &burst);
			bytes = 0;
		}
	}
	send_burst(file, &burst);
}
