#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "packet.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

union one_descriptor {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static int spill(const char *rest, size_t size)
{
	int fd = memfd_create("mad", MFD_CLOEXEC);

	for (size_t done = 0; fd >= 0 && done < size;) {
		ssize_t count = pwrite(fd, rest + done, size - done, done);

		if (count < 0) {
			close(fd);
			return -1;
		}
		done += count;
	}
	return fd;
}

int packet_put(int link, const struct prefix *prefix, const void *payload, int fd)
{
	struct iovec parts[] = { { (void *)prefix, sizeof(*prefix) },
				 { (void *)payload, MIN(prefix->size, PACKET_INLINE) } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	union one_descriptor control = { .room = { 0 } };
	bool large = prefix->size > PACKET_INLINE;
	ssize_t sent;

	if (large) {
		fd = spill((const char *)payload + PACKET_INLINE, prefix->size - PACKET_INLINE);
		if (fd < 0)
			return -1;
	}
	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	sent = sendmsg(link, &message, MSG_NOSIGNAL);
	if (large)
		close(fd);
	return sent < 0 ? -1 : 0;
}

ssize_t packet_get(int link, int flags, struct prefix *prefix, void *payload, size_t room, int *fd)
{
	struct iovec parts[] = { { prefix, sizeof(*prefix) }, { payload, room } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	union one_descriptor control;
	ssize_t size;

	if (fd) {
		*fd = -1;
		message.msg_control = &control;
		message.msg_controllen = CMSG_LEN(sizeof(*fd)); /* CMSG_SPACE would admit two */
	}
	if ((size = recvmsg(link, &message, flags | MSG_CMSG_CLOEXEC)) < 0)
		return -1;
	if (fd && CMSG_FIRSTHDR(&message))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	size -= sizeof(*prefix);
	if (size >= 0 && (size_t)size == MIN(room, MIN(prefix->size, PACKET_INLINE)))
		return size;
	if (fd && *fd >= 0)
		close(*fd);
	errno = ECONNRESET; /* the end, or nothing of ours */
	return -1;
}

bool packet_rest(int fd, void *rest, size_t size)
{
	ssize_t count;

	if (size <= PACKET_INLINE)
		return true;
	if (fcntl(fd, F_GET_SEALS) < 0) /* not in memory, so reading it might block */
		return false;
	size -= PACKET_INLINE;
	for (size_t done = 0; done < size; done += count)
		if ((count = pread(fd, (char *)rest + done, size - done, done)) <= 0)
			return false;
	return true;
}
