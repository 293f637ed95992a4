#include "proto/files/audit_page.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/files/auditlog.h"

#define STREAMS 4
#define BLOCK (128 << 10)   /* a longer line is not one of Drover's */
#define SCAN_MAX (16 << 20) /* bytes looked at for one page */
#define PAGE_BYTES (512 << 10)
#define WEEK_LENGTH (sizeof "2026-W53" - 1)
#define TIME_LENGTH (sizeof "2026-12-31T00:00:00.000Z" - 1)

/* One stream's file of one week. */
struct file {
	int fd;
	int64_t end;	     /* what comes before this offset is not yet handed out */
	int64_t block_start; /* the block holds the bytes from here to the end */
	char *block;
	const char *line; /* the last of those, with no NUL; NULL when there are no more */
	size_t length;
	const char *time; /* in the line, or NULL */
};

struct page {
	const char *text, *job_text;
	int64_t job, limit, scanned, bytes;
	json_t *events;
};

static const char *
last_newline(const struct file *f)
{
	return f->end > f->block_start ? memrchr(f->block, '\n', f->end - f->block_start - 1) :
					 NULL;
}

static void
find_last_line(struct file *f)
{
	static const char key[] = "\"ts\":\"";

	if (f->block_start > 0 && !last_newline(f)) {
		f->block_start = MAX(f->end - BLOCK, 0);

		int64_t size = f->end - f->block_start;

		if (pread(f->fd, f->block, size, f->block_start) != size)
			f->end = 0;
	}
	f->line = NULL;
	if (f->end == 0)
		return;

	const char *newline = last_newline(f), *end = f->block + (f->end - f->block_start);

	f->line = newline ? newline + 1 : f->block;
	f->length = end - f->line;

	const char *found = memmem(f->line, f->length, key, strlen(key));

	f->time = found && found + strlen(key) + TIME_LENGTH < end ? found + strlen(key) : NULL;
}

static bool
open_file(struct file *f, const char *path, int64_t end, GError **err)
{
	f->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (f->fd < 0)
		return errno == ENOENT ||
		    fail(err, ERR_INTERNAL, "cannot read %s: %s", path, g_strerror(errno));

	int64_t size = lseek(f->fd, 0, SEEK_END);

	f->block_start = f->end = CLAMP(size, 0, end);
	f->block = g_malloc(BLOCK);
	find_last_line(f);
	return true;
}

/* A line with no time is damaged, and is got out of the way first. */
static struct file *
newest_of(struct file *files)
{
	struct file *newest = NULL;

	for (struct file *f = files; f < files + STREAMS; f++) {
		if (f->line && !f->time)
			return f;
		if (f->line && (!newest || memcmp(f->time, newest->time, TIME_LENGTH) > 0))
			newest = f;
	}
	return newest;
}

static void
add_if_wanted(struct page *p, const struct file *f, const char *stream)
{
	if (p->text && !memmem(f->line, f->length, p->text, strlen(p->text)))
		return;
	if (p->job && !auditlog_line_has_number(f->line, f->length, p->job_text))
		return;

	const char *start = memchr(f->line, '{', f->length); /* past a byte order mark */
	g_autoptr(json_t) event =
	    start ? json_loadb(start, f->length - (start - f->line), JSON_ALLOW_NUL, NULL) : NULL;

	if (!get_str(event, "ts") || !get_str(event, "event") ||
	    (p->job && get_int(event, "job_id", 0) != p->job &&
		get_int(event, "returned_job_id", 0) != p->job))
		return;
	json_array_append_new(p->events, json_pack("{ss sO}", "stream", stream, "line", event));
	p->bytes += (int64_t)f->length;
}

static bool
is_full(const struct page *p)
{
	return (int64_t)json_array_size(p->events) == p->limit || p->scanned > SCAN_MAX ||
	    p->bytes > PAGE_BYTES;
}

/* Reads back from the offsets in ends, and moves them. */
static bool
read_week(struct page *p, const char *dir, const char *week, const char *only, int64_t *ends,
    GError **err)
{
	struct file files[STREAMS], *f;
	bool ok = true;

	for (int i = 0; i < STREAMS; i++) {
		const char *stream = auditlog_streams[i];
		g_autofree char *path = g_strdup_printf("%s/audit/%s-%s.jsonl", dir, stream, week);

		files[i] = (struct file){ .fd = -1 };
		if (ok && (!only || strcmp(only, stream) == 0))
			ok = open_file(&files[i], path, ends[i], err);
	}
	while (ok && !is_full(p) && (f = newest_of(files))) {
		add_if_wanted(p, f, auditlog_streams[f - files]);
		p->scanned += (int64_t)f->length;
		f->end -= (int64_t)f->length;
		find_last_line(f);
	}
	for (int i = 0; i < STREAMS; i++) {
		ends[i] = files[i].end;
		g_free(files[i].block);
		if (files[i].fd >= 0)
			close(files[i].fd);
	}
	return ok;
}

/* The latest week before this one that has a file, or NULL. */
static char *
week_before(const char *dir, const char *week)
{
	g_autofree char *path = g_strconcat(dir, "/audit", NULL);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	char best[WEEK_LENGTH + 1] = "";

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		if (!g_regex_match_simple("-\\d{4}-W\\d\\d\\.jsonl\\z", name, 0, 0))
			continue;

		const char *its = name + strlen(name) - strlen(".jsonl") - WEEK_LENGTH;

		if (strncmp(its, week, WEEK_LENGTH) < 0 && strncmp(its, best, WEEK_LENGTH) > 0)
			memcpy(best, its, WEEK_LENGTH);
	}
	return *best ? g_strdup(best) : NULL;
}

/* A cursor is a week and an offset for each stream, with spaces between them. */
static bool
parse_cursor(const char *cursor, char **week, int64_t *ends, GError **err)
{
	if (!g_regex_match_simple("^\\d{4}-W\\d\\d( \\d{1,18}){4}$", cursor, 0, 0))
		return fail(err, ERR_INVALID, "cursor: send what the last page had as \"next\"");

	g_auto(GStrv) words = g_strsplit(cursor, " ", -1);

	*week = g_strdup(words[0]);
	for (int i = 0; i < STREAMS; i++)
		ends[i] = g_ascii_strtoll(words[i + 1], NULL, 10);
	return true;
}

json_t *
audit_page_read(const char *dir, const json_t *args, GError **err)
{
	g_autoptr(json_t) events = json_array();
	int64_t job = get_int(args, "job", 0), ends[STREAMS] = { 0 };
	g_autofree char *job_text = job ? g_strdup_printf("job_id\":%" PRId64, job) : NULL;
	g_autofree char *week = NULL;
	const char *cursor = get_str(args, "cursor");
	struct page p = { get_str(args, "text"), job_text, job, get_int(args, "limit", 0),
		.events = events };

	if (!parse_cursor(cursor ? cursor : "9999-W99 0 0 0 0", &week, ends, err))
		return NULL;
	while (week) {
		if (!read_week(&p, dir, week, get_str(args, "stream"), ends, err))
			return NULL;
		if (is_full(&p))
			break;

		g_autofree char *done = week;

		week = week_before(dir, done);
		for (int i = 0; i < STREAMS; i++)
			ends[i] = INT64_MAX;
	}
	return json_pack("{sO so}", "events", events, "next",
	    week ? value_printf("%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64, week, ends[0],
		       ends[1], ends[2], ends[3]) :
		   json_null());
}
