#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "proto/files/auditlog.h"

const char *const auditlog_streams[] = { "supervisor", "jobs", "backpressure", "shell-jobs", NULL };

#define STREAMS (G_N_ELEMENTS(auditlog_streams) - 1)

#define LINE_START "{\"ts\":\""
#define TIME_LENGTH (sizeof "2026-12-31T00:00:00.000Z" - 1)

#define STRIDE (256 << 10)    /* between the lines that are sampled to find where to begin */
#define DISORDER (2 * SECOND) /* a line gets its time before its commit, and is written after */

/* The reading position in one stream. */
struct cursor {
	const char *stream;
	char *path; /* of the file being read, or the last one */
	FILE *file;
	int64_t line; /* counted from the offset skipped */
	off_t skipped;
	json_t *event; /* read, but not yet handed out */
	int64_t time;
	bool ended;
};

struct auditlog {
	struct auditlog_query query;
	struct cursor cursors[STREAMS];
	size_t count;
	struct clock_text since, until;
	char *text;
	size_t room;
};

char *
auditlog_path(const char *dir, const char *stream, int64_t wall_ms)
{
	time_t t = wall_ms / SECOND;
	struct tm tm;
	char week[32];

	strftime(week, sizeof week, "%G-W%V", gmtime_r(&t, &tm));
	return g_strdup_printf("%s/audit/%s-%s.jsonl", dir, stream, week);
}

static void
report_skipped(const struct auditlog *log, const char *path, int64_t line, const char *why)
{
	if (log->query.skipped)
		log->query.skipped(path, line, why);
}

/*
 * Returns the first file after the cursor's that can hold a wanted line.  The names sort by week.
 */
static char *
next_path(const struct auditlog *log, const struct cursor *c)
{
	const struct auditlog_query *q = &log->query;
	g_autofree char *folder = g_strconcat(q->dir, "/audit", NULL);
	g_autofree char *pattern = g_strdup_printf("%s-%s-W%s.jsonl", c->stream, "????", "??");
	g_autofree char *first = auditlog_path(q->dir, c->stream, MAX(q->since, 0));
	g_autofree char *last = q->until ? auditlog_path(q->dir, c->stream, q->until) : NULL;
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	char *best = NULL;

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		g_autofree char *path = g_strconcat(folder, "/", name, NULL);

		if (!g_pattern_match_simple(pattern, name) || strcmp(path, first) < 0 ||
		    g_strcmp0(path, c->path) <= 0 || (last && strcmp(path, last) > 0))
			continue;
		if (!best || strcmp(path, best) < 0) {
			g_free(best);
			best = g_steal_pointer(&path);
		}
	}
	return best;
}

/* True if the file being read has been truncated, or another file has taken its name. */
static bool
was_replaced(const struct cursor *c)
{
	struct stat named, held;

	return c->file && stat(c->path, &named) == 0 && fstat(fileno(c->file), &held) == 0 &&
	    (named.st_ino != held.st_ino || held.st_size < ftello(c->file));
}

/* The time in a whole line of the form that Drover writes, or NULL.  Such texts sort by time. */
static const char *
time_in(const char *line, ssize_t len)
{
	const char *time = line + strlen(LINE_START);

	return len > (ssize_t)(strlen(LINE_START) + TIME_LENGTH) &&
		g_str_has_prefix(line, LINE_START) && time[TIME_LENGTH - 1] == 'Z' &&
		line[len - 2] == '}' && line[len - 1] == '\n' ?
	    time :
	    NULL;
}

/* Moves to the first line that begins after the offset, and reads its time. */
static bool
sample(struct auditlog *log, FILE *file, off_t *offset, int64_t *time)
{
	if (fseeko(file, *offset, SEEK_SET) < 0 ||
	    (*offset > 0 && getline(&log->text, &log->room, file) <= 0))
		return false;
	*offset = ftello(file);

	ssize_t len = getline(&log->text, &log->room, file);
	const char *found = len > 0 ? time_in(log->text, len) : NULL;
	g_autofree char *text = found ? g_strndup(found, TIME_LENGTH) : NULL;

	return text && time_parse(text, time, NULL);
}

/*
 * Skips the part of the file that is too old.  It does not bisect, because the clock may have been
 * set back, and then wanted lines can come before unwanted ones.
 */
static void
skip_old_lines(struct auditlog *log, struct cursor *c)
{
	int64_t time, latest = 0;

	for (off_t offset = 0; sample(log, c->file, &offset, &time) &&
	    time < log->query.since - DISORDER && time > latest - DISORDER;
	    offset += STRIDE) {
		c->skipped = offset;
		latest = MAX(latest, time);
	}
	fseeko(c->file, c->skipped, SEEK_SET);
}

/* The lines that were skipped are counted only once a message needs the number. */
static int64_t
line_number(struct cursor *c)
{
	char block[1 << 14];
	ssize_t n;

	for (off_t at = 0; at < c->skipped &&
	    (n = pread(fileno(c->file), block, MIN((off_t)sizeof block, c->skipped - at), at)) > 0;
	    at += n)
		for (ssize_t i = 0; i < n; i++)
			c->line += block[i] == '\n';
	c->skipped = 0;
	return c->line;
}

static bool
is_plainly_unwanted(const struct auditlog *log, const char *line, ssize_t len)
{
	const struct auditlog_query *q = &log->query;
	const char *time = time_in(line, len);

	return time &&
	    ((q->since > 0 && strncmp(time, log->since.s, TIME_LENGTH) < 0) ||
		(q->until && strncmp(time, log->until.s, TIME_LENGTH) >= 0) ||
		(q->may_be_wanted && !q->may_be_wanted(line, q->arg)));
}

static void
open_file(struct auditlog *log, struct cursor *c, char *path)
{
	if (c->file)
		fclose(c->file);
	g_free(c->path);
	c->path = path;
	c->line = c->skipped = 0;
	c->file = fopen(path, "re");
	if (!c->file)
		report_skipped(log, path, 0, g_strerror(errno));
	else if (log->query.since > 0)
		skip_old_lines(log, c);
}

/*
 * Reads up to the file's next wanted event.  Unless the file is complete, a last line that has no
 * newline is left for later, since it may still be being written.
 */
static bool
read_event(struct auditlog *log, struct cursor *c, bool complete)
{
	ssize_t len;

	if (!c->file)
		return false;
	clearerr(c->file);
	while ((len = getline(&log->text, &log->room, c->file)) > 0) {
		if (log->text[len - 1] != '\n' && !complete) {
			fseeko(c->file, -len, SEEK_CUR);
			break;
		}

		const char *text = log->text;

		if (++c->line == 1 && g_str_has_prefix(text, "\xef\xbb\xbf")) {
			text += 3;
			len -= 3;
		}
		if (strspn(text, " \t\r\n") == (size_t)len || is_plainly_unwanted(log, text, len))
			continue;

		g_autoptr(json_t) event = json_loadb(text, len, JSON_ALLOW_NUL, NULL);
		const char *ts = get_str(event, "ts");

		if (!ts || !get_str(event, "event") || !time_parse(ts, &c->time, NULL)) {
			report_skipped(
			    log, c->path, line_number(c), "the line is torn or is not an event");
		} else if (c->time >= log->query.since &&
		    (!log->query.until || c->time < log->query.until)) {
			c->event = g_steal_pointer(&event);
			return true;
		}
	}
	return false;
}

/* Reads the stream's next event, moving on to later files as needed, or sets c->ended. */
static void
advance(struct auditlog *log, struct cursor *c)
{
	while (!read_event(log, c, !log->query.follow)) {
		g_autofree char *path = was_replaced(c) ? g_strdup(c->path) : next_path(log, c);

		c->ended = !path;
		if (c->ended || read_event(log, c, true))
			return;
		open_file(log, c, g_steal_pointer(&path));
	}
}

struct auditlog *
auditlog_open(const struct auditlog_query *query)
{
	struct auditlog *log = g_new0(struct auditlog, 1);

	log->query = *query;
	log->since = time_text(query->since);
	log->until = time_text(query->until);
	for (const char *const *s = auditlog_streams; *s; s++)
		if (!query->stream || strcmp(*s, query->stream) == 0)
			log->cursors[log->count++].stream = *s;
	return log;
}

json_t *
auditlog_next(struct auditlog *log)
{
	struct cursor *first = NULL;

	for (struct cursor *c = log->cursors; c < log->cursors + log->count; c++) {
		if (!c->event && !c->ended)
			advance(log, c);
		if (c->event && (!first || c->time < first->time))
			first = c;
	}
	if (first)
		return g_steal_pointer(&first->event);
	for (size_t i = 0; i < log->count; i++)
		log->cursors[i].ended = false;
	return NULL;
}

void
auditlog_close(struct auditlog *log)
{
	for (struct cursor *c = log->cursors; c < log->cursors + log->count; c++) {
		if (c->file)
			fclose(c->file);
		g_free(c->path);
		json_decref(c->event);
	}
	free(log->text);
	g_free(log);
}

bool
auditlog_line_has_number(const char *line, size_t length, const char *text)
{
	const char *end = line + length;

	for (const char *at = line; (at = memmem(at, end - at, text, strlen(text)));) {
		at += strlen(text);
		if (at == end || !g_ascii_isdigit(*at))
			return true;
	}
	return false;
}
