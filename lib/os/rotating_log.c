#include "lib/os/rotating_log.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"

#define LOCK_WAIT SECOND
#define LOCK_RETRY_US 200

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

/* Returns whether the file has lost its name. */
static bool
rotate(const struct rotating_log *log)
{
	for (int number = log->max_files; number > 0; number--) {
		g_autofree char *from = numbered_path(log, number - 1);
		g_autofree char *to = numbered_path(log, number);

		rename(from, to);
	}
	if (log->max_files == 0)
		unlink(log->path);
	return !still_has_name(log);
}

/* A device such as /dev/null is never full, and must never be renamed. */
static bool
may_rotate(const struct rotating_log *log)
{
	struct stat st;

	return log->max_size > 0 && fstat(log->fd, &st) == 0 && S_ISREG(st.st_mode) &&
	    !g_str_has_prefix(log->path, "/dev/std") && !g_str_has_prefix(log->path, "/dev/fd/") &&
	    !g_str_has_prefix(log->path, "/proc/");
}

static bool
has_room(const struct rotating_log *log, size_t length)
{
	struct stat st;

	return fstat(log->fd, &st) < 0 || st.st_size == 0 ||
	    st.st_size + (int64_t)length <= log->max_size;
}

/* Unlike flock(2)'s, this lock ends with its process even if a child has the descriptor. */
static bool
set_lock(const struct rotating_log *log, short type)
{
	return fcntl(log->fd, F_SETLK, &(struct flock){ .l_type = type }) == 0 ||
	    (errno != EAGAIN && errno != EACCES);
}

/*
 * Opens and locks the file to write to, rotating first if need be.  The lock's holder may be a
 * stopped process, so after a short wait it does without, and does not wait again for each write.
 */
static void
make_room(struct rotating_log *log, size_t length)
{
	int64_t give_up_at = steady_now() + (log->has_given_up ? 0 : LOCK_WAIT);

	log->has_given_up = false;
	while (rotating_log_open(log) && may_rotate(log) && !log->has_given_up) {
		bool is_locked = set_lock(log, F_WRLCK);

		if (is_locked && still_has_name(log) && (has_room(log, length) || !rotate(log)))
			return;
		log->has_given_up = steady_now() >= give_up_at;
		if (!is_locked && !log->has_given_up)
			g_usleep(LOCK_RETRY_US);
	}
}

size_t
rotating_log_write(struct rotating_log *log, const char *lines, size_t length)
{
	size_t done = 0;

	make_room(log, length);
	for (ssize_t n; log->fd >= 0 && done < length; done += n)
		if ((n = write(log->fd, lines + done, length - done)) <= 0)
			break;

	int error = errno;

	set_lock(log, F_UNLCK);
	errno = error;
	return done;
}
