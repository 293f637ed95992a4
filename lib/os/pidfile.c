#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/os/pidfile.h"

/* We retry briefly, because a process that was just killed may still hold the lock. */
#define TRIES 20
#define PAUSE_US 5000

static bool
lock_file(int fd, const char *path)
{
	struct stat held, named;

	if (flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &held) < 0)
		return false;
	/* The last holder removes the file when it exits, which may be after we opened it. */
	if (stat(path, &named) < 0 || named.st_ino != held.st_ino) {
		errno = EWOULDBLOCK;
		return false;
	}
	return true;
}

static bool
write_pid(int fd)
{
	char text[32];
	int len = g_snprintf(text, sizeof text, "%d\n", getpid());

	/* Take a POSIX lock too: unlike flock(2), it can be asked who holds it. */
	fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK });
	errno = ENOSPC;
	return pwrite(fd, text, len, 0) == len && ftruncate(fd, len) == 0;
}

int
pidfile_take(const char *path)
{
	for (int tries = 1;; tries++) {
		int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

		if (fd < 0 || (lock_file(fd, path) && write_pid(fd)))
			return fd;

		int error = errno;

		close(fd);
		errno = error;
		if (error != EWOULDBLOCK || tries == TRIES)
			return -1;
		g_usleep(PAUSE_US);
	}
}

pid_t
pidfile_holder(const char *path)
{
	struct flock held = { .l_type = F_WRLCK };
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;

	bool locked = fcntl(fd, F_GETLK, &held) == 0 && held.l_type != F_UNLCK;

	close(fd);
	if (!locked)
		return 0;
	return held.l_pid > 0 ? held.l_pid : -1;
}
