#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/files/dir.h"

static const char *
env_or_null(const char *name)
{
	const char *value = g_getenv(name);

	return value && *value ? value : NULL;
}

char *
dir_choose(const char *flag, bool system)
{
	const char *given = flag ? flag : env_or_null("DROVER_DIR");
	const char *state = env_or_null("XDG_STATE_HOME");

	if (given)
		return g_canonicalize_filename(given, NULL);
	if (system || geteuid() == 0)
		return g_strdup(SYSTEM_DIR);
	if (state && g_path_is_absolute(state))
		return g_build_filename(state, "drover", NULL);
	return g_build_filename(g_get_home_dir(), ".local", "state", "drover", NULL);
}

/* A path that is too long for a socket address is shortened by going through /proc/self/fd. */
static int
connect_or_bind(int fd, const char *dir, bool binding)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	const struct sockaddr *sa = (struct sockaddr *)&addr;
	int room = sizeof addr.sun_path, dirfd = -1;

	if (g_snprintf(addr.sun_path, room, "%s/" SOCKET_FILE, dir) >= room) {
		dirfd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (dirfd < 0)
			return -1;
		g_snprintf(addr.sun_path, room, "/proc/self/fd/%d/" SOCKET_FILE, dirfd);
	}

	int result = binding ? bind(fd, sa, sizeof addr) : connect(fd, sa, sizeof addr);
	int error = errno;

	if (dirfd >= 0)
		close(dirfd);
	errno = error;
	return result;
}

int
dir_connect(int fd, const char *dir)
{
	return connect_or_bind(fd, dir, false);
}

int
dir_bind(int fd, const char *dir)
{
	return connect_or_bind(fd, dir, true);
}

char *
dir_output_path(const char *dir, int64_t job, int64_t attempt, const char *stream)
{
	/* A thousand jobs to a folder, so that none grows without bound. */
	return g_strdup_printf("%s/output/%" PRId64 "/%" PRId64 ".%" PRId64 ".%s", dir, job / 1000,
	    job, attempt, stream);
}

char *
dir_of_programs(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);

	return self ? g_path_get_dirname(self) : g_strdup("/usr/bin");
}
