#include "ctl/common/keepers.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/os/fd_limit.h"
#include "lib/os/socket.h"
#include "proto/service_link.h"

/* Returns the connection, which ends when the keeper exits; or -1 if there is no keeper. */
static int
ask_to_exit(const char *folder, const char *name)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (socket_connect_in(fd, folder, name) == 0 && service_link_send(fd, "stop", NULL, NULL) &&
	    service_link_send(fd, "exit", NULL, NULL))
		return fd;
	close(fd);
	return -1;
}

int
keepers_stop_all(const char *dir)
{
	g_autofree char *folder = g_build_filename(dir, SERVICES_FOLDER, NULL);
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
	g_autoptr(GArray) asked = g_array_new(false, false, sizeof(struct pollfd));

	fd_limit_raise();
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		struct pollfd keeper = {
			g_str_has_suffix(name, ".sock") ? ask_to_exit(folder, name) : -1
		};

		if (keeper.fd >= 0)
			g_array_append_val(asked, keeper);
	}
	for (guint i = 0; i < asked->len; i++) {
		struct pollfd *keeper = &g_array_index(asked, struct pollfd, i);

		poll(keeper, 1, -1); /* with no events asked for, only a hang-up ends this */
		close(keeper->fd);
	}
	return (int)asked->len;
}
