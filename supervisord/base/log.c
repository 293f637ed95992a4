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
#include "supervisord/base/log.h"

static pthread_mutex_t report_lock = PTHREAD_MUTEX_INITIALIZER;
static int report_fd = -1; /* a pipe to the droverctl that waits for a detached start */
static _Atomic bool debugging;
static bool logging_to_file; /* until then, a detached start writes to report_fd alone */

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
	if (report_fd < 0 || logging_to_file)
		write_or_drop(STDERR_FILENO, stamped);
	if (is_problem)
		write_or_drop(report_fd, line);
	pthread_mutex_unlock(&report_lock);
}

void
log_set_debug(bool on)
{
	debugging = on;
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

void
log_to_file(const char *dir)
{
	g_autofree char *path = g_build_filename(dir, LOG_FILE, NULL);
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		log_warn("cannot write to %s: %s", path, g_strerror(errno));
	if (fd < 0 && (logging_to_file || (fd = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0))
		return;
	pthread_mutex_lock(&report_lock);
	logging_to_file = true;
	pthread_mutex_unlock(&report_lock);
	dup2(fd, STDOUT_FILENO);
	dup2(fd, STDERR_FILENO);
	close(fd);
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
