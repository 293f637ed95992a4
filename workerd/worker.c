#include "workerd/worker.h"
#include "proto/files/dir.h"
#include "proto/files/log_file.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

struct worker worker;

/* The supervisor rotates it. */
static struct rotating_log log_file = { .fd = -1 };

void
worker_follow_log(void)
{
	static char path[PATH_MAX];

	g_snprintf(path, sizeof path, "%s/" LOG_FILE, worker.dir);
	if (log_file_is_stderr(path))
		log_file.path = path;
}

void
worker_log(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *raw = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	g_autofree char *text = text_escape(raw);
	g_autofree char *line =
	    g_strdup_printf("%s worker %d: %s\n", time_text(wall_now()).s, getpid(), text);
	struct pollfd writable = { .fd = STDERR_FILENO, .events = POLLOUT };

	if (log_file.path && log_file_write(&log_file, line, strlen(line)))
		return;
	/* Drop the line if stderr is full: blocking here would stop the heartbeats. */
	if (poll(&writable, 1, 0) == 1)
		(void)!write(STDERR_FILENO, line, strlen(line));
}

void
worker_exit(int status)
{
	worker.exit_status = status;
	event_base_loopexit(worker.base, NULL);
}
