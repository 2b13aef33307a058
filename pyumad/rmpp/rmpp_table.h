/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An endpoint's transactions, for rmpp_endpoint.c alone. Each is in the hash
 * table, and on either the open list or the finished one.
 */
#ifndef RMPP_TABLE_H
#define RMPP_TABLE_H

#include "rmpp_endpoint.h"

/* The body may remove @t. */
#define for_each_transaction(t, following, list)			\
	for (t = (void *)(list)->next;					\
	     following = (void *)((struct rmpp_link *)t)->next,		\
	     (void *)t != (list); t = following)

struct rmpp_key rmpp_key_of(const struct rmpp_peer *peer, const u8 *mad, bool ours);
struct rmpp_transaction *rmpp_table_find(struct rmpp_endpoint *ep, const struct rmpp_key *key);
struct rmpp_transaction *rmpp_table_add(struct rmpp_endpoint *ep, const struct rmpp_key *key);
void rmpp_table_remove(struct rmpp_endpoint *ep, struct rmpp_transaction *t);
void rmpp_table_reopen(struct rmpp_endpoint *ep, struct rmpp_transaction *t);
void rmpp_table_remember(struct rmpp_endpoint *ep, struct rmpp_transaction *t, u64 now);
void rmpp_table_end_at(struct rmpp_endpoint *ep, struct rmpp_transaction *t);
void rmpp_table_prune(struct rmpp_endpoint *ep, u64 now);

#endif /* RMPP_TABLE_H */
