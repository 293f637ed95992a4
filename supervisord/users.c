#include "supervisord/users.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/os/socket.h"
#include "lib/os/user.h"
#include "proto/files/dir.h"
#include "proto/launch.h"
#include "supervisord/base/state.h"
#include "supervisord/config/user.h"
#include "supervisord/launcher/descriptors.h"

static bool may_start_launcher;
static pid_t waiting_child;
static int link_to_child = -1;

/* They are moved out of the way first, as one may be where another is to go. */
static void
place_descriptors(int *fds)
{
	for (int fd = 0; fd < LAUNCHER_FDS_END; fd++)
		fds[fd] = fcntl(fds[fd], F_DUPFD, LAUNCHER_FDS_END);
	for (int fd = 0; fd < LAUNCHER_FDS_END; fd++)
		if (dup2(fds[fd], fd) < 0)
			_exit(1);
	closefrom(LAUNCHER_FDS_END);
}

/* All that the launcher will believe is decided here, while the supervisor is still root. */
G_NORETURN static void
wait_to_become_launcher(int link, int supervisor_pidfd, char *file, uid_t owner)
{
	char *folder = dir_of_programs(), *program = g_build_filename(folder, LAUNCHER_NAME, NULL);
	char *argv[] = { program, "--serve", supervisor.dir, file, g_strdup_printf("%u", owner),
		NULL };
	GArray *received = g_array_new(false, false, sizeof(int));
	char byte;

	if (!launch_receive(link, &byte, 1, received, -1) || received->len != 1)
		_exit(0);

	int null = open("/dev/null", O_RDWR);

	place_descriptors((int[]){ null, null, null, g_array_index(received, int, 0),
	    supervisor_pidfd, memfd_create("sections", 0) });
	if (setsid() > 0 && chdir("/") == 0)
		execv(program, argv);
	_exit(1);
}

static void
fork_waiting_child(uid_t our_next_uid)
{
	g_autofree char *file = config_path(supervisor.dir, supervisor.flags);
	int ends[2];

	if (access(file, F_OK) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return;

	int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);

	waiting_child = fork();
	if (waiting_child == 0) {
		close(ends[0]);
		wait_to_become_launcher(ends[1], pidfd, file, our_next_uid);
	}
	close(pidfd);
	close(ends[1]);
	link_to_child = ends[0];
}

bool
users_leave_root(const char *user, bool only_checking, GError **err)
{
	struct account account = { 0 };
	struct stat dir = { 0 };

	if (geteuid() != 0)
		return true;
	if (user && !account_find(user, &account, err))
		return false;
	stat(supervisor.dir, &dir);
	may_start_launcher = !supervisor.restarted || !launcher_is_running(supervisor.dir);
	if (may_start_launcher && !only_checking)
		fork_waiting_child(user ? account.uid : dir.st_uid);

	bool left = user ? become_user(&account, err) : become_owner_of(supervisor.dir, err);

	account_clear(&account);
	return left;
}

bool
users_check_settings(const struct config *config, const char *dir, GError **err)
{
	const struct section *first = users_first(config->parsed);

	if (!first)
		return true;
	if (!users_check(config->parsed, err))
		return false;
	if (!may_start_launcher && !launcher_is_running(dir))
		return section_fail(first, "user", err,
		    "a user needs a supervisor that root started while the file named one; stop "
		    "Drover, and start it as root (with systemd: systemctl restart drover)");
	return may_start_launcher || launcher_test(dir, config->file, err);
}

/* We bind the socket, so that root never writes in our directory. */
static bool
give_socket_to_child(GError **err)
{
	g_autofree char *folder = g_build_filename(supervisor.dir, "run", NULL);
	g_autofree char *path = g_build_filename(folder, LAUNCHER_SOCKET, NULL);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	mkdir(folder, 0700);
	unlink(path);

	bool given = (fd >= 0 && socket_bind_in(fd, folder, LAUNCHER_SOCKET) == 0 &&
			 listen(fd, SOMAXCONN) == 0 && socket_send(link_to_child, "", 1, &fd, 1)) ||
	    fail(err, ERR_INTERNAL, "cannot start the launcher at %s: %s", path, g_strerror(errno));

	close(fd);
	return given;
}

bool
users_start(const struct config *config, GError **err)
{
	bool wanted = config->names_users;

	may_start_launcher = false;
	if (link_to_child < 0) {
		if (supervisor.restarted)
			launcher_reload(supervisor.dir);
		return true;
	}

	bool given = wanted && give_socket_to_child(err);

	close(link_to_child);
	link_to_child = -1;
	if (given)
		return launcher_test(supervisor.dir, config->file, err);
	if (waiting_child > 0)
		waitpid(waiting_child, NULL, 0);
	return !wanted;
}
