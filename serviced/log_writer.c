#include "serviced/log_writer.h"

#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/files/log_file.h"

#define LINE_WAIT_MS 200 /* for the end of a line, which keeps it apart from other writers' */

static char buffer[65536];

/* Writes the whole lines at the start of the buffer, and returns how many bytes are left in it. */
static size_t
write_lines(struct rotating_log *log, size_t held, bool all)
{
	const char *last = memrchr(buffer, '\n', held);
	size_t length = last ? (size_t)(last + 1 - buffer) : all ? held : 0;

	if (length > 0)
		log_file_write(log, buffer, length);
	memmove(buffer, buffer + length, held - length);
	return held - length;
}

int
log_writer_main(char **args)
{
	struct rotating_log log = { args[0], strtoll(args[1], NULL, 10),
		(int)strtol(args[2], NULL, 10), -1 };
	size_t room = log.max_size > 0 ? MIN(sizeof buffer, (size_t)log.max_size) : sizeof buffer;
	struct pollfd input = { STDIN_FILENO, POLLIN };
	size_t held = 0;
	bool line_is_open = false;

	/* At a shutdown, the worker's last lines come after the signal. */
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	for (;;) {
		if (held > 0 && (held == room || poll(&input, 1, LINE_WAIT_MS) == 0))
			held = write_lines(&log, held, true);

		ssize_t n = read(STDIN_FILENO, buffer + held, room - held);

		if (n <= 0)
			break;
		line_is_open = buffer[held + (size_t)n - 1] != '\n';
		held = write_lines(&log, held + (size_t)n, false);
	}
	/* The log is not left in the middle of a line for the next writer. */
	if (line_is_open)
		buffer[held++] = '\n';
	write_lines(&log, held, true);
	rotating_log_close(&log);
	return 0;
}
