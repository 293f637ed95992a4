#include "serviced/link.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/os/socket.h"
#include "serviced/keeper.h"

#define SOCKET_CHECK_PERIOD SECOND

static int connection = -1, listening = -1;
static char *folder, *name, *path;
static ino_t socket_inode;
static int dir_fd = -1; /* tells our directory from a new one of the same name */
static int64_t next_socket_check;
static bool was_replaced;

static int
new_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void
replace_fd(int *slot, int fd)
{
	if (*slot >= 0)
		close(*slot);
	*slot = fd;
}

static bool
directory_is_ours(void)
{
	struct stat named, held;

	return stat(keeper.dir, &named) == 0 && fstat(dir_fd, &held) == 0 &&
	    named.st_ino == held.st_ino && named.st_dev == held.st_dev;
}

/* If this fails, as on a full disk, the service runs all the same and it is tried again later. */
static void
bind_socket(void)
{
	int fd = new_socket();
	struct stat st;

	g_mkdir_with_parents(folder, 0700);
	if (socket_bind_in(fd, folder, name) < 0 || listen(fd, 8) < 0 || stat(path, &st) < 0) {
		close(fd);
		return;
	}
	socket_inode = st.st_ino;
	replace_fd(&listening, fd);
}

bool
link_is_socket(void)
{
	int accepts = 0;

	getsockopt(
	    STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &accepts, &(socklen_t){ sizeof accepts });
	return accepts;
}

void
link_open(void)
{
	struct stat st;

	listening = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	close(STDIN_FILENO);
	open("/dev/null", O_RDONLY);
	dir_fd = open(keeper.dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	folder = g_build_filename(keeper.dir, SERVICES_FOLDER, NULL);
	name = service_socket_name(keeper.name, keeper.instance);
	path = g_build_filename(folder, name, NULL);
	if (stat(path, &st) == 0)
		socket_inode = st.st_ino;
	link_accept();
}

int
link_fd(void)
{
	return connection;
}

int
link_listening_fd(void)
{
	return listening;
}

void
link_accept(void)
{
	int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return;
	replace_fd(&connection, fd);
	keeper.run_changed = true;
}

bool
link_receive(struct message *msg)
{
	int got = connection >= 0 ? service_link_receive(connection, msg, keeper.sockets) : 0;

	if (got < 0) {
		replace_fd(&connection, -1);
		next_socket_check = 0;
	}
	return got > 0;
}

void
link_check_socket(void)
{
	struct stat st;

	if (stat(path, &st) == 0)
		was_replaced = socket_inode && st.st_ino != socket_inode;
	else if (errno == ENOENT && directory_is_ours())
		bind_socket();
}

/* The socket only matters while no supervisor is connected, so only then is it watched. */
int64_t
link_tick(void)
{
	if (connection >= 0 && keeper.run_changed)
		keeper.run_changed = !service_link_send(
		    connection, "state", run_state_to_json(&keeper.run), keeper.sockets);
	if (connection >= 0)
		return keeper.run_changed ? steady_now() + SOCKET_CHECK_PERIOD : NEVER;
	if (steady_now() >= next_socket_check) {
		next_socket_check = steady_now() + SOCKET_CHECK_PERIOD;
		link_check_socket();
	}
	return next_socket_check;
}

bool
link_was_replaced(void)
{
	return was_replaced;
}

bool
link_is_abandoned(void)
{
	return connection < 0 && !directory_is_ours();
}
