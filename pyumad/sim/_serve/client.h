/* The preload library's calls to a served fabric. _protocol.py describes them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	SIM_IOCTL = 0x100, /* plus the ioctl's number */
	SIM_LOOK = 0x110,
	SIM_OPEN_UMAD,
	SIM_OPEN_ISSM,
	SIM_WRITE,
};

/* Whether `fd` is a simulated device file, and if so its token. It leaves errno alone. */
bool sim_token(int fd, uint64_t *token);

/* Each of these returns -1 and sets errno when it fails, as the system call does. */

/* Put the folder that stands for "/" in `root`, with its files up to date. Gives its length. */
int sim_look(char *root, size_t room);
int sim_open(int call, unsigned index, int flags);
int sim_ioctl(uint64_t token, unsigned number, void *argument, size_t size);
ssize_t sim_write(uint64_t token, const void *buffer, size_t size);
ssize_t sim_read(int fd, uint64_t token, void *buffer, size_t room);
