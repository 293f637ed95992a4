#include "lib/os/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/error.h"

/* sun_path is short, so a longer path is reached through a descriptor of the directory. */
static int
reach(int fd, const char *dir, const char *name, bool binding)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	const struct sockaddr *sa = (struct sockaddr *)&addr;
	int room = sizeof addr.sun_path, dirfd = -1, result = -1;

	if (g_snprintf(addr.sun_path, room, "%s/%s", dir, name) >= room) {
		dirfd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (dirfd < 0)
			return -1;
	}
	if (dirfd >= 0 &&
	    g_snprintf(addr.sun_path, room, "/proc/self/fd/%d/%s", dirfd, name) >= room)
		errno = ENAMETOOLONG;
	else
		result = binding ? bind(fd, sa, sizeof addr) : connect(fd, sa, sizeof addr);
	int error = errno;
	if (dirfd >= 0)
		close(dirfd);
	errno = error;
	return result;
}

int
socket_connect_in(int fd, const char *dir, const char *name)
{
	return reach(fd, dir, name, false);
}

int
socket_bind_in(int fd, const char *dir, const char *name)
{
	return reach(fd, dir, name, true);
}

struct addrinfo *
socket_address(const char *text, GError **err)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
		.ai_flags = AI_PASSIVE | AI_NUMERICHOST | AI_NUMERICSERV };
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	g_autofree char *named = colon ? g_strndup(text, colon - text) : g_strdup("localhost");
	const char *host = g_strstrip(g_strdelimit(named, "[]", ' '));
	struct addrinfo *found;

	if (strcmp(host, "localhost") == 0)
		host = "127.0.0.1";
	if (g_ascii_string_to_unsigned(port, 10, 1, 65535, NULL, NULL) &&
	    getaddrinfo(*host ? host : NULL, port, &hints, &found) == 0)
		return found;
	fail(err, ERR_INVALID,
	    "\"%s\" is not an address; write it as 9464, 0.0.0.0:9464 or [::1]:9464", text);
	return NULL;
}

char *
socket_address_canonical(const char *text)
{
	struct addrinfo *address = socket_address(text, NULL);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	if (!address)
		return NULL;
	getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof host, port, sizeof port,
	    NI_NUMERICHOST | NI_NUMERICSERV);
	freeaddrinfo(address);
	return g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

static bool
is_stale_socket(const char *path, const char *dir, const char *name)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct stat st;
	bool stale = lstat(path, &st) == 0 && S_ISSOCK(st.st_mode) &&
	    socket_connect_in(fd, dir, name) < 0 && errno == ECONNREFUSED;

	close(fd);
	return stale;
}

/* Anyone who can enter the socket's directory may connect, as with a port on the loopback. */
static bool
bind_path(int fd, const char *path)
{
	g_autofree char *dir = g_path_get_dirname(path), *name = g_path_get_basename(path);

	if (is_stale_socket(path, dir, name))
		unlink(path);
	return socket_bind_in(fd, dir, name) == 0 && chmod(path, 0666) == 0;
}

static bool
bind_address(int fd, const struct addrinfo *address)
{
	return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(fd, address->ai_addr, address->ai_addrlen) == 0;
}

int
socket_listen(const char *text, GError **err)
{
	struct addrinfo *address = *text == '/' ? NULL : socket_address(text, err);

	if (*text != '/' && !address)
		return -1;
	int fd = socket(address ? address->ai_family : AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool listening = fd >= 0 && (address ? bind_address(fd, address) : bind_path(fd, text)) &&
	    listen(fd, SOMAXCONN) == 0;

	int error = errno;

	if (!listening)
		fail(err, ERR_INVALID, "cannot listen on %s: %s", text, g_strerror(error));
	if (!listening && fd >= 0)
		close(fd);
	if (address)
		freeaddrinfo(address);
	errno = error;
	return listening ? fd : -1;
}

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(SOCKET_PACKET_FDS_MAX * sizeof(int))];
};

bool
socket_send(int fd, const void *data, size_t length, const int *fds, size_t count)
{
	struct iovec bytes = { (void *)data, length };
	struct msghdr msg = { .msg_iov = &bytes, .msg_iovlen = 1 };
	union control control = { .room = { 0 } };

	g_assert(count <= SOCKET_PACKET_FDS_MAX);
	if (count > 0) {
		control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.room + CMSG_LEN(0), fds, count * sizeof(int));
		msg.msg_control = &control;
		msg.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(fd, &msg, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)length;
}

ssize_t
socket_receive(int fd, GString *data, GArray *fds)
{
	ssize_t length = recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
	size_t start = data->len;

	if (length <= 0)
		return length;
	g_string_set_size(data, start + length);

	union control control;
	struct iovec bytes = { data->str + start, length };
	struct msghdr msg = { .msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof control };

	length = recvmsg(fd, &msg, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header = length > 0 ? CMSG_FIRSTHDR(&msg) : NULL;
	if (header && header->cmsg_type == SCM_RIGHTS)
		g_array_append_vals(
		    fds, CMSG_DATA(header), (header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
	return length;
}
