/*
 * A preloaded library that makes flushes, paths and name look-ups slow, or hangs them.  Each kind
 * has a file in $STALL_DIR that holds "MILLISECONDS [PATH]"; a call waits that long, or until the
 * file is removed.  stall.py writes them.
 */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEP_MS 10

static char directory[PATH_MAX / 2];

__attribute__((constructor)) static void
find_directory(void)
{
	const char *name = getenv("STALL_DIR");

	snprintf(directory, sizeof directory, "%s", name ? name : "");
}

/* Returns how many milliseconds the call should take.  It makes no call that is replaced below. */
static long
read_rule(const char *kind, const char *path)
{
	char name[PATH_MAX], rule[PATH_MAX] = "", *prefix;

	snprintf(name, sizeof name, "%s/%s", directory, kind);

	long fd = *directory ? syscall(SYS_openat, AT_FDCWD, name, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return 0;
	syscall(SYS_read, fd, rule, sizeof rule - 1);
	syscall(SYS_close, fd);

	long ms = strtol(rule, &prefix, 10);

	return !*prefix || (path && strstr(path, prefix + 1) == path) ? ms : 0;
}

static void
stall(const char *kind, const char *path)
{
	int saved = errno;

	for (long waited = 0, left; (left = read_rule(kind, path) - waited) > 0;
	    waited += STEP_MS) {
		struct timespec step = { 0, (left < STEP_MS ? left : STEP_MS) * 1000000 };

		syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &step, NULL);
	}
	errno = saved;
}

/* None of these takes more than six arguments, and each of those fits a register. */
typedef void *any_function(void *, void *, void *, void *, void *, void *);

#define REPLACE(name, kind, path) \
	any_function stalled_##name __asm__(#name); \
	void *stalled_##name(void *a, void *b, void *c, void *d, void *e, void *f) \
	{ \
		static any_function *_Atomic real; \
		if (!real) \
			real = (any_function *)dlsym(RTLD_NEXT, #name); \
		stall(kind, path); \
		return real(a, b, c, d, e, f); \
	}

REPLACE(fsync, "flushes", NULL)
REPLACE(fdatasync, "flushes", NULL)

REPLACE(access, "paths", a)
REPLACE(chdir, "paths", a)
REPLACE(fopen, "paths", a)
REPLACE(fopen64, "paths", a)
REPLACE(lstat, "paths", a)
REPLACE(lstat64, "paths", a)
REPLACE(open, "paths", a)
REPLACE(open64, "paths", a)
REPLACE(opendir, "paths", a)
REPLACE(readlink, "paths", a)
REPLACE(stat, "paths", a)
REPLACE(stat64, "paths", a)
REPLACE(__realpath_chk, "paths", a)
REPLACE(realpath, "paths", a)

REPLACE(getaddrinfo, "names", NULL)
REPLACE(getgrgid, "names", NULL)
REPLACE(getgrgid_r, "names", NULL)
REPLACE(getgrnam, "names", NULL)
REPLACE(getgrnam_r, "names", NULL)
REPLACE(getgrouplist, "names", NULL)
REPLACE(getpwnam, "names", NULL)
REPLACE(getpwnam_r, "names", NULL)
REPLACE(getpwuid, "names", NULL)
REPLACE(getpwuid_r, "names", NULL)
