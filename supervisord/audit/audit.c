#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/files/auditlog.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/base/thread.h"
#include "supervisord/base/token.h"

/* The lines of one batch all have the same time, so they all belong in one week's files. */
struct audit_lines {
	int64_t time;
	struct clock_text ts;
	GString *text[AUDIT_STREAMS];
};

struct stream {
	int fd;
	char *path;
	int64_t day; /* for which the path was worked out */
	dev_t device;
	ino_t inode;
	bool torn;	    /* the file ends in mid-line */
	int64_t unreported; /* lines lost that no audit_gap line has reported yet */
	char *error;	    /* why the last write failed; NULL once writing works again */
};

static struct stream streams[AUDIT_STREAMS];
static char *directory;
static GString *common_fields; /* host and supervisor_pid, as JSON */
static int64_t lost;

#define APPEND(out, s) text_append(out, s, strlen(s))

static void
append_fields(GString *out, const struct audit_field *f)
{
	for (; f && f->key; f++) {
		APPEND(out, ",\"");
		APPEND(out, f->key);
		APPEND(out, "\":");
		if (f->type == AUDIT_INT)
			text_append_int(out, f->n);
		else if (f->type == AUDIT_BOOL)
			APPEND(out, f->n ? "true" : "false");
		else if (f->type == AUDIT_STR && f->s)
			value_dump_string(out, f->s, strlen(f->s));
		else
			APPEND(out, "null");
	}
}

void
audit_init(const char *dir, const char *host)
{
	directory = g_strdup(dir);
	common_fields = g_string_new(NULL);
	append_fields(
	    common_fields, A_FIELDS(A_STR("host", host), A_INT("supervisor_pid", getpid())));
	for (int i = 0; i < AUDIT_STREAMS; i++)
		streams[i] = (struct stream){ .fd = -1 };
}

struct audit_lines *
audit_lines_new(void)
{
	return g_new0(struct audit_lines, 1);
}

static void
lines_clear(struct audit_lines *lines)
{
	for (int i = 0; i < AUDIT_STREAMS; i++)
		if (lines->text[i])
			g_string_free(lines->text[i], true);
	*lines = (struct audit_lines){ 0 };
}

void
audit_lines_free(struct audit_lines *lines)
{
	if (lines)
		lines_clear(lines);
	g_free(lines);
}

void
audit_add(struct audit_lines *lines, enum audit_stream stream, const char *event,
    const struct peer *who, const struct audit_field *fields)
{
	if (!lines->time) {
		lines->time = wall_now();
		lines->ts = time_text(lines->time);
	}
	if (!lines->text[stream])
		lines->text[stream] = g_string_sized_new(1000);

	GString *out = lines->text[stream];

	APPEND(out, "{\"ts\":\"");
	APPEND(out, lines->ts.s);
	APPEND(out, "\",\"event\":\"");
	APPEND(out, event);
	g_string_append_c(out, '"');
	text_append(out, common_fields->str, common_fields->len);
	append_fields(out, fields);
	if (who && who->address)
		append_fields(out,
		    A_FIELDS(A_NULL("uid"), A_STR("user", who->user), A_NULL("login_uid"),
			A_NULL("pid"), A_STR("token", who->token ? who->token->name : NULL),
			A_STR("address", who->address)));
	else if (who)
		append_fields(out,
		    A_FIELDS(A_INT("uid", who->uid), A_STR("user", who->user),
			A_INT_IF(who->login_uid >= 0, "login_uid", who->login_uid),
			A_INT("pid", who->pid)));
	APPEND(out, "}\n");
}

static void
close_stream(struct stream *s)
{
	if (s->fd >= 0)
		close(s->fd);
	s->fd = -1;
}

/* Opens the file for this time, unless it is open and has not been moved or removed since. */
static bool
open_stream(struct stream *s, int64_t time)
{
	struct stat st;
	char last = '\n';

	if (!s->path || s->day != time / DAY) {
		g_free(s->path);
		s->path = auditlog_path(directory, auditlog_streams[s - streams], time);
		s->day = time / DAY;
	}
	if (s->fd >= 0 && stat(s->path, &st) == 0 && st.st_ino == s->inode &&
	    st.st_dev == s->device)
		return true;
	close_stream(s);

	g_autofree char *folder = g_path_get_dirname(s->path);

	mkdir(folder, 0700);
	s->fd = open(s->path, O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
	if (s->fd < 0 || fstat(s->fd, &st) < 0)
		return false;
	s->device = st.st_dev;
	s->inode = st.st_ino;
	s->torn = st.st_size > 0 && pread(s->fd, &last, 1, st.st_size - 1) == 1 && last != '\n';
	return true;
}

static void
note_write_error(struct stream *s)
{
	bool known = s->error;
	const char *why = g_strerror(errno);

	g_free(s->error);
	s->error = g_strdup_printf("cannot write %s: %s", s->path, why);
	if (!known)
		log_warn("%s; audit lines are being lost", s->error);
	close_stream(s);
}

/* Returns the number of lines that did not open_stream the file. */
static int64_t
append_to_stream(struct stream *s, int64_t time, const GString *text)
{
	size_t done = 0;
	ssize_t n;
	int64_t missed = 0;

	if (open_stream(s, time) && (!s->torn || write(s->fd, "\n", 1) == 1)) {
		s->torn = false;
		while (
		    done < text->len && (n = write(s->fd, text->str + done, text->len - done)) > 0)
			done += n;
	}
	if (done < text->len)
		note_write_error(s);
	for (; done < text->len; done++)
		missed += text->str[done] == '\n';
	return missed;
}

/* Writes an audit_gap line to each stream that has lost lines, if that stream works again. */
static void
write_audit_gap(void)
{
	for (int i = 0; i < AUDIT_STREAMS; i++) {
		struct stream *s = &streams[i];
		struct audit_lines gap = { 0 };

		if (s->unreported == 0)
			continue;
		audit_add(&gap, i, "audit_gap", NULL,
		    A_FIELDS(A_STR("stream", auditlog_streams[i]), A_INT("lost", s->unreported)));
		if (append_to_stream(s, gap.time, gap.text[i]) == 0) {
			s->unreported = 0;
			g_clear_pointer(&s->error, g_free);
		}
		lines_clear(&gap);
	}
}

void
audit_write(struct audit_lines *lines)
{
	ASSERT_LOOP_THREAD();
	if (!lines->time)
		return;
	write_audit_gap();
	for (int i = 0; i < AUDIT_STREAMS; i++) {
		int64_t missed =
		    lines->text[i] ? append_to_stream(&streams[i], lines->time, lines->text[i]) : 0;

		streams[i].unreported += missed;
		lost += missed;
	}
	lines_clear(lines);
}

void
audit(enum audit_stream stream, const char *event, const struct peer *who,
    const struct audit_field *fields)
{
	struct audit_lines lines = { 0 };

	audit_add(&lines, stream, event, who, fields);
	audit_write(&lines);
}

int64_t
audit_lost(void)
{
	return lost;
}

const char *
audit_error(void)
{
	write_audit_gap();
	for (int i = 0; i < AUDIT_STREAMS; i++)
		if (streams[i].error)
			return streams[i].error;
	return NULL;
}

void
audit_close(void)
{
	write_audit_gap();
	for (int i = 0; i < AUDIT_STREAMS; i++) {
		close_stream(&streams[i]);
		g_free(streams[i].path);
		g_free(streams[i].error);
	}
	g_string_free(common_fields, true);
	g_free(directory);
	lost = 0;
}
