/* Packets between a served fabric and its clients, for both ends. _protocol.py describes them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PACKET_INLINE (1 << 16)
#define MIN(a, b) ((a) < (b) ? (a) : (b))

struct prefix {
	int32_t code;
	uint32_t size; /* of the whole payload */
	uint64_t value;
};

/* Each fails as its system call does, EINTR included. */

/* Send a packet. `fd` goes with it unless it is -1, which it must be for a large payload. */
int packet_put(int link, const struct prefix *prefix, const void *payload, int fd);

/* Receive one, and give how much of its payload was taken. With no `fd`, a descriptor is left. */
ssize_t packet_get(int link, int flags, struct prefix *prefix, void *payload, size_t room, int *fd);

/* Read what follows the inline part of a payload of `size` bytes. False if it is not all there. */
bool packet_rest(int fd, void *rest, size_t size);
