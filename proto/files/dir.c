#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/os/socket.h"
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

int
dir_connect(int fd, const char *dir)
{
	return socket_connect_in(fd, dir, SOCKET_FILE);
}

int
dir_bind(int fd, const char *dir)
{
	return socket_bind_in(fd, dir, SOCKET_FILE);
}

struct dir_identity
dir_identity(const char *dir)
{
	struct dir_identity id;
	struct stat st = { 0 };

	stat(dir, &st);
	g_snprintf(id.s, sizeof id.s, "%jx:%jx", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino);
	return id;
}

char *
dir_output_path(const char *dir, int64_t job, int64_t attempt, const char *stream)
{
	return g_strdup_printf("%s/output/%" PRId64 "/%" PRId64 ".%" PRId64 ".%s", dir,
	    job / JOBS_PER_FOLDER, job, attempt, stream);
}

char *
dir_of_programs(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);

	return self ? g_path_get_dirname(self) : g_strdup("/usr/bin");
}
