#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "proto/files/log_file.h"
#include "supervisord/base/log.h"

static _Atomic bool debugging;
static pthread_mutex_t report_lock = PTHREAD_MUTEX_INITIALIZER; /* guards the next two */
static int report_fd = -1; /* a pipe to the droverctl that waits for a detached start */
static struct rotating_log file = { .fd = -1 }; /* it has no path until log_to_file() */

/* Drops the line if the write would block, so that a stalled reader cannot stop the supervisor. */
static void
write_or_drop(int fd, const char *line)
{
	struct pollfd room = { .fd = fd, .events = POLLOUT };

	if (fd >= 0 && poll(&room, 1, 0) == 1)
		(void)!write(fd, line, strlen(line));
}

G_GNUC_PRINTF(3, 0)
static void
log_line(const char *level, bool is_problem, const char *fmt, va_list ap)
{
	g_autofree char *raw = g_strdup_vprintf(fmt, ap);
	g_autofree char *text = text_escape(raw);
	g_autofree char *line = g_strconcat(level, text, "\n", NULL);
	g_autofree char *stamped = g_strconcat(time_text(wall_now()).s, " ", line, NULL);

	pthread_mutex_lock(&report_lock);
	/* Until it has its file, a detached start writes to report_fd alone. */
	if (file.path ? !log_file_write(&file, stamped, strlen(stamped)) : report_fd < 0)
		write_or_drop(STDERR_FILENO, stamped);
	if (is_problem)
		write_or_drop(report_fd, line);
	pthread_mutex_unlock(&report_lock);
}

void
log_configure(bool debug, int64_t size, int files)
{
	debugging = debug;
	pthread_mutex_lock(&report_lock);
	file.max_size = size;
	file.max_files = files;
	pthread_mutex_unlock(&report_lock);
}

void
log_debug(const char *fmt, ...)
{
	va_list ap;

	if (!debugging)
		return;
	va_start(ap, fmt);
	log_line("debug: ", false, fmt, ap);
	va_end(ap);
}

void
log_info(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	log_line("", false, fmt, ap);
	va_end(ap);
}

void
log_warn(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	log_line("warning: ", true, fmt, ap);
	va_end(ap);
}

void
log_error(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	log_line("error: ", true, fmt, ap);
	va_end(ap);
}

bool
log_reopen(void)
{
	pthread_mutex_lock(&report_lock);

	bool ok = !file.path || log_file_write(&file, "", 0);

	pthread_mutex_unlock(&report_lock);
	return ok;
}

void
log_to_file(const char *dir)
{
	static char path[PATH_MAX];

	g_snprintf(path, sizeof path, "%s/" LOG_FILE, dir);
	file.path = path;
	if (log_reopen())
		return;

	/* The terminal that started us must not be kept, so what is logged is lost for now. */
	int error = errno, null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
	close(null);
	log_warn("cannot write to %s: %s", path, g_strerror(error));
}

void
log_report_to(int fd)
{
	report_fd = fd;
}

void
log_report_ready(void)
{
	pthread_mutex_lock(&report_lock);
	if (report_fd >= 0) {
		write_or_drop(report_fd, "ready\n");
		close(report_fd);
		report_fd = -1;
	}
	pthread_mutex_unlock(&report_lock);
}
