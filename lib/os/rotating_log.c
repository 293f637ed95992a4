#include "lib/os/rotating_log.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool
still_has_name(const struct rotating_log *log)
{
	struct stat named, held;

	return log->fd >= 0 && stat(log->path, &named) == 0 && fstat(log->fd, &held) == 0 &&
	    named.st_ino == held.st_ino && named.st_dev == held.st_dev;
}

void
rotating_log_close(struct rotating_log *log)
{
	if (log->fd >= 0)
		close(log->fd);
	log->fd = -1;
}

bool
rotating_log_open(struct rotating_log *log)
{
	if (still_has_name(log))
		return true;
	g_autofree char *folder = g_path_get_dirname(log->path);

	rotating_log_close(log);
	if (!log->is_private)
		g_mkdir_with_parents(folder, 0750);
	log->fd = open(log->path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC,
	    log->is_private ? 0600 : 0640);
	return log->fd >= 0;
}

static char *
numbered_path(const struct rotating_log *log, int number)
{
	return number ? g_strdup_printf("%s.%d", log->path, number) : g_strdup(log->path);
}

/* The lock, and the second look under it, keep two writers from both rotating the same file. */
static void
rotate(struct rotating_log *log)
{
	flock(log->fd, LOCK_EX);
	if (still_has_name(log)) {
		for (int number = log->max_files; number > 0; number--) {
			g_autofree char *from = numbered_path(log, number - 1);
			g_autofree char *to = numbered_path(log, number);

			rename(from, to);
		}
		if (log->max_files == 0)
			unlink(log->path);
	}
	flock(log->fd, LOCK_UN);
}

/* A device such as /dev/null is never full, and must never be renamed. */
static bool
would_overflow(const struct rotating_log *log, size_t length)
{
	struct stat st;

	return log->max_size > 0 && fstat(log->fd, &st) == 0 && S_ISREG(st.st_mode) &&
	    st.st_size > 0 && st.st_size + (int64_t)length > log->max_size &&
	    !g_str_has_prefix(log->path, "/dev/std") && !g_str_has_prefix(log->path, "/dev/fd/") &&
	    !g_str_has_prefix(log->path, "/proc/");
}

size_t
rotating_log_write(struct rotating_log *log, const char *lines, size_t length)
{
	size_t done = 0;

	if (rotating_log_open(log) && would_overflow(log, length)) {
		rotate(log);
		rotating_log_open(log);
	}
	for (ssize_t n; log->fd >= 0 && done < length; done += n)
		if ((n = write(log->fd, lines + done, length - done)) <= 0)
			break;
	return done;
}
