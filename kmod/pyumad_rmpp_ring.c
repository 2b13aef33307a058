// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Handing completions to user space.
 *
 * Messages are reassembled in private memory and enter the shared blocks only
 * when whole, so a slow or lying sender cannot tie those up.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "pyumad_rmpp.h"

struct rmpp_parcel *rmpp_parcel_alloc(const struct rmpp_origin *origin, u32 size)
{
	struct rmpp_parcel *parcel = kmalloc(sizeof(*parcel), RMPP_GFP);

	if (!parcel)
		return NULL;
	parcel->origin = *origin;
	parcel->token = 0;
	parcel->size = size;
	parcel->capacity = sizeof(parcel->embedded);
	parcel->mad = parcel->embedded;
	if (size > parcel->capacity) {
		parcel->capacity = size;
		parcel->mad = kvmalloc(size, RMPP_GFP);
	}
	if (parcel->mad)
		return parcel;
	kfree(parcel);
	return NULL;
}

static void free_content(struct rmpp_parcel *parcel)
{
	if (parcel->mad != parcel->embedded)
		kvfree(parcel->mad);
}

bool rmpp_parcel_grow(struct rmpp_parcel *parcel, u32 capacity)
{
	u8 *mad = kvmalloc(capacity, RMPP_GFP);

	if (!mad)
		return false;
	memcpy(mad, parcel->mad, parcel->capacity);
	free_content(parcel);
	parcel->mad = mad;
	parcel->capacity = capacity;
	return true;
}

void rmpp_parcel_free(struct rmpp_parcel *parcel)
{
	free_content(parcel);
	kfree(parcel);
}

static u64 footprint(const struct rmpp_parcel *parcel)
{
	return sizeof(*parcel) + parcel->capacity;
}

static void discard(struct rmpp_file *file, struct rmpp_parcel *parcel)
{
	list_del(&parcel->node);
	file->unread_bytes -= footprint(parcel);
	rmpp_parcel_free(parcel);
}

/* The user is not reading. No more work may start until that changes. */
bool rmpp_ring_is_full(const struct rmpp_file *file)
{
	return file->unread_bytes >= file->ep.limits.max_bytes;
}

static bool is_free(const struct rmpp_file *file, u32 block)
{
	/* Pairs with the user's release: it has finished reading the block. */
	return smp_load_acquire(&file->shared->released[block]) == file->issued[block];
}

static bool find_room(struct rmpp_file *file, u32 size)
{
	u32 block;

	if (size <= PYUMAD_RMPP_BLOCK_SIZE - file->block_used)
		return true;
	for (block = 0; block < PYUMAD_RMPP_BLOCKS; block++) {
		if (is_free(file, block)) {
			file->block = block;
			file->block_used = 0;
			return true;
		}
	}
	return false;
}

static bool publish(struct rmpp_file *file, struct rmpp_parcel *parcel)
{
	struct pyumad_rmpp_shared *shared = file->shared;
	struct pyumad_rmpp_completion completion = {
		.offset = PYUMAD_RMPP_PARKED,
		.size = parcel->size,
		.agent = parcel->agent_id,
		.token = parcel->token,
		.outcome = parcel->outcome,
		.status = parcel->status,
		.address = parcel->origin.address,
	};

	/* Pairs with the user's release: it has finished reading the slot. */
	if (file->produced - smp_load_acquire(&shared->consumed) >= PYUMAD_RMPP_COMPLETIONS)
		return false;

	if (parcel->size > PYUMAD_RMPP_BLOCK_SIZE) {
		list_move_tail(&parcel->node, &file->parked);
	} else {
		if (!find_room(file, parcel->size))
			return false;
		completion.offset = file->block * PYUMAD_RMPP_BLOCK_SIZE + file->block_used;
		memcpy(shared->blocks + completion.offset, parcel->mad, parcel->size);
		file->block_used += ALIGN(parcel->size, 8);
		file->issued[file->block]++;
		discard(file, parcel);
	}
	shared->completions[file->produced++ % PYUMAD_RMPP_COMPLETIONS] = completion;
	return true;
}

/* Move as much of the backlog to shared memory as fits. */
void rmpp_ring_publish(struct rmpp_file *file)
{
	struct pyumad_rmpp_shared *shared = file->shared;
	struct rmpp_parcel *parcel, *following;
	u32 before = file->produced;

	list_for_each_entry_safe(parcel, following, &file->backlog, node)
		if (!publish(file, parcel))
			break;
	WRITE_ONCE(shared->needs_submit, !list_empty(&file->backlog) || !file->port);
	/* Pairs with the user's acquire: the completions are written. */
	smp_store_release(&shared->produced, file->produced);

	/* A reader that has older completions still to take is not asleep. */
	if (wq_has_sleeper(&file->readable) && READ_ONCE(shared->consumed) == before)
		wake_up_interruptible_poll(&file->readable, EPOLLIN | EPOLLRDNORM);
}

/* Takes the parcel. For a report, only its MAD header is kept. */
void rmpp_ring_complete(struct rmpp_file *file, struct rmpp_parcel *parcel,
			u8 outcome, u8 status)
{
	parcel->agent_id = parcel->origin.agent->id;
	parcel->outcome = outcome;
	parcel->status = status;
	if (outcome != PYUMAD_RMPP_MESSAGE)
		parcel->size = IB_MGMT_MAD_HDR;
	file->unread_bytes += footprint(parcel);
	list_add_tail(&parcel->node, &file->backlog);
	rmpp_ring_publish(file);
}

/* Called with user_lock, which keeps the oldest parked message where it is. */
int rmpp_ring_fetch(struct rmpp_file *file, void __user *buffer, u64 size)
{
	struct rmpp_parcel *parcel;

	mutex_lock(&file->lock);
	parcel = list_first_entry_or_null(&file->parked, struct rmpp_parcel, node);
	mutex_unlock(&file->lock);
	if (!parcel || parcel->size != size)
		return -EINVAL;
	if (copy_to_user(buffer, parcel->mad, parcel->size))
		return -EFAULT;

	mutex_lock(&file->lock);
	discard(file, parcel);
	mutex_unlock(&file->lock);
	return 0;
}

void rmpp_ring_clear(struct rmpp_file *file)
{
	struct rmpp_parcel *parcel, *following;

	list_splice_init(&file->parked, &file->backlog);
	list_for_each_entry_safe(parcel, following, &file->backlog, node)
		discard(file, parcel);
}
