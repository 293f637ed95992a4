#include "workerd/worker.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define RESERVED_DESCRIPTORS 24

struct worker worker;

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
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };

	/* Better a lost line than a lost heartbeat. */
	if (poll(&room, 1, 0) == 1)
		(void)!write(STDERR_FILENO, line, strlen(line));
}

void
worker_exit(int status)
{
	worker.exit_status = status;
	event_base_loopexit(worker.base, NULL);
}

void
descriptors_init(void)
{
	getrlimit(RLIMIT_NOFILE, &worker.job_files);

	struct rlimit limit = { worker.job_files.rlim_max, worker.job_files.rlim_max };

	if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
		limit = worker.job_files;
	worker.free_descriptors = (int64_t)MIN(limit.rlim_cur, INT32_MAX) - RESERVED_DESCRIPTORS;
}

bool
descriptors_take(int64_t count)
{
	if (worker.free_descriptors < count)
		return false;
	worker.free_descriptors -= count;
	return true;
}

void
descriptors_return(int64_t count)
{
	worker.free_descriptors += count;
}
