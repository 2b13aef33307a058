#define _GNU_SOURCE
#include "client.h"

/* Included, since _packets.pyx compiles it too, and a parallel build would share the object file. */
#include "packet.c"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/ib_user_mad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define FILE_ADDRESS "\0pyumad-sim-"
#define MAD_SIZE 256
#define SMALLEST_HEADER 56
#define LARGEST_HEADER 64
#define ISSM_BIT 1
#define ISSM_RETRY_MS 50

struct reply {
	struct prefix prefix;
	int fd;
	char payload[PATH_MAX];
};

/* The server answers one call at a time, so threads lose nothing by sharing a connection. */
static pthread_mutex_t calling = PTHREAD_MUTEX_INITIALIZER, reading = PTHREAD_MUTEX_INITIALIZER;
static struct sockaddr_un server = { .sun_family = AF_UNIX };
static int connection = -1;
static struct stat connection_was;

static int fail(int code)
{
	errno = code;
	return -1;
}

/* libibumad would say only that there is no device. */
static void explain(const char *what, const char *detail)
{
	static bool explained;

	if (!explained)
		dprintf(STDERR_FILENO, "pyumad: %s%s\n", what, detail);
	explained = true;
}

/* OpenSM cancels its receiving thread, which must not die with a lock held. */
static int lock(pthread_mutex_t *mutex)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(mutex);
	return state;
}

static void unlock(pthread_mutex_t *mutex, int state)
{
	pthread_mutex_unlock(mutex);
	pthread_setcancelstate(state, NULL);
}

/* A daemon may close every descriptor, and then use our number for a file of its own. */
static bool connected(void)
{
	struct stat now;

	return connection >= 0 && !fstat(connection, &now) && now.st_ino == connection_was.st_ino &&
	       now.st_dev == connection_was.st_dev;
}

static void disconnect(void)
{
	if (connected())
		close(connection);
	connection = -1;
}

static int reconnect(void)
{
	const char *path = getenv("PYUMAD_SIM_SOCKET");
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	if (path)
		snprintf(server.sun_path, sizeof(server.sun_path), "%s", path);
	if (!server.sun_path[0] ||
	    TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&server, sizeof(server)))) {
		explain("cannot reach the simulated fabric at ",
			server.sun_path[0] ? server.sun_path : "$PYUMAD_SIM_SOCKET, which is not set");
		close(fd);
		return fail(ENODEV);
	}
	connection = fd;
	return fstat(fd, &connection_was);
}

static void after_fork(void)
{
	pthread_mutex_init(&calling, NULL);
	pthread_mutex_init(&reading, NULL);
	disconnect();
}

__attribute__((constructor)) static void start(void)
{
	pthread_atfork(NULL, NULL, after_fork);
}

static int put(const struct prefix *request, const void *payload)
{
	return TEMP_FAILURE_RETRY(packet_put(connection, request, payload, -1));
}

/* A server may have been started again since the last call. */
static int deliver(struct prefix *request, const void *payload)
{
	if (connected() && !put(request, payload))
		return 0;
	disconnect();
	return reconnect() ?: put(request, payload);
}

/* `gone` is the errno for a server that is not there. */
static int call(struct prefix request, const void *payload, struct reply *reply, int gone)
{
	int before = errno, state = lock(&calling);
	ssize_t size = -1;

	if (!deliver(&request, payload))
		size = TEMP_FAILURE_RETRY(packet_get(connection, 0, &reply->prefix, reply->payload,
						     sizeof(reply->payload) - 1, &reply->fd));
	if (size < 0) {
		disconnect();
		reply->prefix.code = gone;
		size = 0;
	}
	unlock(&calling, state);
	reply->prefix.size = size;
	reply->payload[size] = '\0';
	errno = before;
	return reply->prefix.code ? fail(reply->prefix.code) : 0;
}

static int call_as_host(int code, uint64_t value, struct reply *reply)
{
	const char *host = getenv("PYUMAD_SIM_HOST") ?: "", *colon;

	if (!call((struct prefix){ code, strlen(host), value }, host, reply, ENODEV))
		return 0;
	if ((colon = strchr(reply->payload, ':')))
		explain("", colon + 1);
	return fail(reply->prefix.code);
}

bool sim_token(int fd, uint64_t *token)
{
	struct sockaddr_un address = { 0 };
	socklen_t size = sizeof(address) - 1;
	int before = errno;
	bool ours = !getsockname(fd, (struct sockaddr *)&address, &size) &&
		    address.sun_family == AF_UNIX &&
		    !memcmp(address.sun_path, FILE_ADDRESS, sizeof(FILE_ADDRESS) - 1);

	if (ours)
		*token = strtoull(address.sun_path + sizeof(FILE_ADDRESS) - 1, NULL, 16);
	errno = before;
	return ours;
}

int sim_look(char *root, size_t room)
{
	struct reply reply;

	if (call_as_host(SIM_LOOK, 0, &reply))
		return -1;
	if (reply.prefix.size >= room)
		return fail(ENAMETOOLONG);
	memcpy(root, reply.payload, reply.prefix.size + 1);
	return reply.prefix.size;
}

int sim_open(int code, unsigned index, int flags)
{
	struct reply reply;

	/* issm has one holder, and a blocking open waits for its turn. */
	while (call_as_host(code, index, &reply))
		if (errno != EAGAIN || flags & O_NONBLOCK || poll(NULL, 0, ISSM_RETRY_MS))
			return -1;
	if (reply.fd < 0)
		return fail(EMFILE);
	fcntl(reply.fd, F_SETFD, flags & O_CLOEXEC ? FD_CLOEXEC : 0);
	fcntl(reply.fd, F_SETFL, flags & O_NONBLOCK);
	return reply.fd;
}

int sim_ioctl(uint64_t token, unsigned number, void *argument, size_t size)
{
	struct reply reply;
	int result;

	if (size && !argument)
		return fail(EFAULT);
	result = call((struct prefix){ SIM_IOCTL + number, size, token }, argument, &reply, EPIPE);
	if (size)
		memcpy(argument, reply.payload, MIN(size, reply.prefix.size));
	/* A removed device has no agents left to unregister. */
	if (result && errno == EPIPE && number == _IOC_NR(IB_USER_MAD_UNREGISTER_AGENT))
		return fail(EINVAL);
	return result;
}

ssize_t sim_write(uint64_t token, const void *buffer, size_t size)
{
	struct reply reply;

	if (size > INT_MAX)
		return fail(ENOMEM);
	if (call((struct prefix){ SIM_WRITE, size, token }, buffer, &reply, EIO))
		return -1;
	return size;
}

/* A message that does not fit stays queued. If its first segment fits, the caller gets that. */
static ssize_t take(int from, char *buffer, size_t room)
{
	struct prefix prefix;
	bool whole;
	int fd;

	if (packet_get(from, MSG_DONTWAIT | MSG_PEEK, &prefix, buffer,
		       MIN(room, LARGEST_HEADER + MAD_SIZE), NULL) < 0)
		return fail(errno == ECONNRESET ? EIO : errno);
	if (room < prefix.size)
		return fail(room < (size_t)prefix.code + MAD_SIZE ? EINVAL : ENOSPC);
	if (packet_get(from, MSG_DONTWAIT, &prefix, buffer, room, &fd) < 0)
		return fail(errno == ECONNRESET ? EIO : errno);
	/* Another process that shares the file may have taken the one that we saw. */
	whole = prefix.size <= room &&
		packet_rest(fd, buffer + MIN(prefix.size, PACKET_INLINE), prefix.size);
	if (fd >= 0)
		close(fd);
	return whole ? (ssize_t)prefix.size : fail(EIO);
}

ssize_t sim_read(int fd, uint64_t token, void *buffer, size_t room)
{
	struct pollfd file = { .fd = fd, .events = POLLIN };
	int before = errno, timeout = 0;

	if (token & ISSM_BIT || room < SMALLEST_HEADER)
		return fail(EINVAL);
	for (;; timeout = -1) {
		if (poll(&file, 1, timeout) < 0)
			return -1;
		/* Receiving would clear the POLLERR that tells of the removal. */
		if (file.revents & ~POLLIN)
			return fail(EIO);
		if (file.revents) {
			int state = lock(&reading);
			ssize_t size = take(fd, buffer, room);

			unlock(&reading, state);
			if (size >= 0)
				errno = before;
			if (size >= 0 || errno != EAGAIN)
				return size;
		}
		if (fcntl(fd, F_GETFL) & O_NONBLOCK)
			return fail(EAGAIN);
	}
}
