#include "proto/files/log_file.h"

#include <sys/stat.h>
#include <unistd.h>

bool
log_file_write(struct rotating_log *log, const char *lines, size_t length)
{
	log->is_private = true;
	rotating_log_write(log, lines, length);
	if (log->fd < 0)
		return false;
	dup2(log->fd, STDOUT_FILENO);
	dup2(log->fd, STDERR_FILENO);
	return true;
}

bool
log_file_is_stderr(const char *path)
{
	struct stat named, held;

	return stat(path, &named) == 0 && fstat(STDERR_FILENO, &held) == 0 &&
	    named.st_ino == held.st_ino && named.st_dev == held.st_dev;
}
