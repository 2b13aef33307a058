// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A file's memory. It is charged to the cgroup that opened the file, although
 * most of it is allocated by the worker that receives all of the port's MADs.
 */
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "pyumad_rmpp.h"

#define SHARED_PAGES	DIV_ROUND_UP(sizeof(struct pyumad_rmpp_shared), PAGE_SIZE)

/*
 * Whoever takes a cgroup past memory.high is put to sleep, for longer the further
 * it goes. The margin lets reclaim make room in one that is full of page cache.
 */
static bool would_be_throttled(struct mem_cgroup *memcg, size_t size)
{
#ifdef CONFIG_MEMCG
	struct page_counter *counter;
	unsigned long high;

	for (counter = memcg ? &memcg->memory : NULL; counter; counter = counter->parent) {
		high = READ_ONCE(counter->high);
		if (high < READ_ONCE(counter->max) &&
		    page_counter_read(counter) + size / PAGE_SIZE > high + high / 64)
			return true;
	}
#endif
	return false;
}

/* Free it with kvfree(). A peer must neither stall the port nor rouse the OOM killer. */
void *rmpp_alloc(struct rmpp_file *file, size_t size)
{
	struct mem_cgroup *previous;
	void *memory;

	if (current->flags & PF_KTHREAD && would_be_throttled(file->memcg, size))
		return NULL;
	previous = set_active_memcg(file->memcg);
	memory = kvmalloc(size, RMPP_GFP | __GFP_RETRY_MAYFAIL);
	set_active_memcg(previous);
	return memory;
}

struct rmpp_parcel *rmpp_parcel_alloc(struct rmpp_file *file, const struct rmpp_origin *origin,
				      u32 size)
{
	struct rmpp_parcel *parcel = rmpp_alloc(file, sizeof(*parcel));

	if (!parcel)
		return NULL;
	parcel->origin = *origin;
	parcel->token = 0;
	parcel->size = size;
	parcel->capacity = sizeof(parcel->embedded);
	parcel->mad = parcel->embedded;
	if (size > parcel->capacity) {
		parcel->capacity = size;
		parcel->mad = rmpp_alloc(file, size);
	}
	if (parcel->mad)
		return parcel;
	kvfree(parcel);
	return NULL;
}

static void free_content(struct rmpp_parcel *parcel)
{
	if (parcel->mad != parcel->embedded)
		kvfree(parcel->mad);
}

bool rmpp_parcel_grow(struct rmpp_file *file, struct rmpp_parcel *parcel, u32 capacity)
{
	u8 *mad = rmpp_alloc(file, capacity);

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
	kvfree(parcel);
}

/* vmalloc_user() would charge nobody. */
int rmpp_memory_init(struct rmpp_file *file)
{
	file->memcg = get_mem_cgroup_from_mm(current->mm);
	file->shared = __vmalloc(SHARED_PAGES * PAGE_SIZE, RMPP_GFP | __GFP_ZERO);
	return file->shared ? 0 : -ENOMEM;
}

int rmpp_memory_map(struct rmpp_file *file, struct vm_area_struct *vma)
{
	unsigned long offset;
	int err = 0;

	if (!(vma->vm_flags & VM_SHARED) || vma->vm_pgoff || vma_pages(vma) > SHARED_PAGES)
		return -EINVAL;
	for (offset = 0; !err && offset < vma->vm_end - vma->vm_start; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page((u8 *)file->shared + offset));
	return err;
}

void rmpp_memory_free(struct rmpp_file *file)
{
	vfree(file->shared);
	mem_cgroup_put(file->memcg);
}
