/* How the schedules fare, for doctor and for metrics. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/doctor.h"
#include "supervisord/base/prometheus.h"
#include "supervisord/cron/cron.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define FINDINGS_MAX 5
#define SKIPS_WARN 2
#define LATE_WARN MINUTE
#define LAST_SUCCESS "schedule_last_success_timestamp_seconds"
#define PAGE 20 /* small, since a job can hold megabytes */

struct findings {
	GString *text;
	int64_t count;
};

struct report {
	struct db *db;
	const char *ctl;
	struct findings failures, warnings;
	int64_t schedules, paused;
};

G_GNUC_PRINTF(4, 5)
static void
find(const struct report *r, struct findings *f, const schedule_t *s, const char *fmt, ...)
{
	va_list ap;

	if (++f->count > FINDINGS_MAX)
		return;
	va_start(ap, fmt);
	g_autofree char *what = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	g_autofree char *line = g_strdup_printf("%s %s", s->name, what);
	g_autofree char *one_line = text_escape(line);

	g_string_append_printf(f->text, "%s\n", one_line);
}

static struct clock_text
rough(int64_t ms)
{
	return duration_text(ms / SECOND * SECOND);
}

static void
explain_skips(struct report *r, const schedule_t *s, const char *name)
{
	g_autoptr(json_t) jobs = db_rows(r->db, "unfinished_by_name", ARGS(TEXT(s->name)));
	int64_t id = get_int(json_array_get(jobs, 0), "id", 0);

	if (id != 0 && s->overlap != OVERLAP_ALLOW)
		find(r, &r->warnings, s,
		    "has skipped %" PRId64 " ticks in a row, and job %" PRId64
		    " is unfinished; see: %s why %" PRId64,
		    s->skips, id, r->ctl, id);
	else
		find(r, &r->warnings, s,
		    "has skipped %" PRId64 " ticks in a row; see: %s schedule runs %s", s->skips,
		    r->ctl, name);
}

static void
examine(struct report *r, const schedule_t *s)
{
	g_autofree char *name = text_shell_word(s->name);
	int64_t now = r->db->now;

	r->schedules++;
	r->paused += s->paused;
	if (s->error != NULL)
		find(r, &r->failures, s,
		    "cannot be read (%s); set it again, or: %s schedule remove %s", s->error,
		    r->ctl, name);
	else if (s->paused)
		return;
	else if (schedule_is_overdue(s, now))
		find(r, &r->failures, s,
		    "has had no success for %s, and expects one every %s; see: %s schedule runs %s",
		    rough(now - schedule_no_success_since(s)).s, duration_text(s->expect_success).s,
		    r->ctl, name);
	else if (s->skips >= SKIPS_WARN)
		explain_skips(r, s, name);
	else if (s->next_at != 0 && s->next_at < now - LATE_WARN)
		find(r, &r->warnings, s,
		    "was due %s ago, and no supervisor has served it; see: %s hosts",
		    rough(now - s->next_at).s, r->ctl);
	else if (s->next_at != 0 && s->next_at > cron_next(s->cron, now + LATE_WARN))
		find(r, &r->warnings, s,
		    "waits for %s, since the clock was set back; to go on from now: %s schedule "
		    "resume %s",
		    time_text(s->next_at).s, r->ctl, name);
}

static void
examine_all(struct report *r)
{
	g_autofree char *cursor = g_strdup("");
	size_t count = PAGE;

	while (count == PAGE) {
		g_autoptr(json_t) rows =
		    db_rows(r->db, "schedules_page", ARGS(TEXT(cursor), INT(PAGE)));

		count = json_array_size(rows);
		for (size_t i = 0; i < count; i++) {
			g_autoptr(schedule_t) s = schedule_from_row(r->db, json_array_get(rows, i));

			examine(r, s);
			g_free(cursor);
			cursor = g_strdup(s->name);
		}
	}
}

static json_t *
report_new(const char *status, const char *message)
{
	return json_pack("{s[o]}", "checks", check_new("schedules", status, message));
}

static void
doctor_run(struct db *db, struct op *op)
{
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GString) warnings = g_string_new(NULL);
	struct report r = { db, local->ctl, { text }, { warnings } };

	examine_all(&r);

	int64_t untold =
	    MAX(r.failures.count - FINDINGS_MAX, 0) + MAX(r.warnings.count - FINDINGS_MAX, 0);

	g_string_append(text, warnings->str);
	if (untold > 0)
		g_string_append_printf(
		    text, "and %" PRId64 " more; see: %s schedule list", untold, local->ctl);
	if (text->len == 0)
		g_string_printf(text, "%" PRId64 " active, %" PRId64 " paused",
		    r.schedules - r.paused, r.paused);
	op->result = report_new(r.failures.count > 0 ? "fail" :
		r.warnings.count > 0		     ? "warn" :
						       "ok",
	    g_strchomp(text->str));
}

static json_t *
not_checked(const char *why)
{
	g_autofree char *message = g_strconcat("not checked: ", why, NULL);

	return report_new("warn", message);
}

static void
doctor_done(struct op *op)
{
	if (op->error == NULL)
		return;
	json_decref(op->result);
	op->result = not_checked(op->error->message);
	g_clear_error(&op->error);
}

void
cron_doctor(struct request *req)
{
	static const struct op_type type = { THREAD_READER, doctor_run, .done = doctor_done };

	if (store_error() != NULL)
		req->answer(req, not_checked("the store is away"), NULL);
	else
		op_post_new(&type, req);
}

struct scrape {
	struct op op;
	GString *text;
	void (*done)(const GString *text, void *arg);
	void *arg;
};

static void
add_sample(const struct cell *column, void *out)
{
	metric_begin(out, LAST_SUCCESS, "schedule", column[0].p);
	g_string_append_printf(out, "} %" PRId64 "\n", column[1].null ? 0 : column[1].n / SECOND);
}

static void
metrics_run(struct db *db, struct op *op)
{
	GString *text = ((struct scrape *)op)->text;

	g_string_truncate(text, 0);
	metric_heading(text, LAST_SUCCESS, "gauge", "When a run last succeeded; 0 if none has.");
	db_each(db, "schedule_successes", NULL, add_sample, text);
}

static void
metrics_done(struct op *op)
{
	struct scrape *s = (struct scrape *)op;
	g_autoptr(GString) text = s->text;

	s->done(op->error == NULL ? text : NULL, s->arg);
}

void
cron_metrics(void (*done)(const GString *text, void *arg), void *arg)
{
	static const struct op_type type = { THREAD_READER, metrics_run, .done = metrics_done };

	if (store_error() != NULL) {
		done(NULL, arg);
		return;
	}

	struct scrape *s = op_new(&type, sizeof *s, NULL);

	s->text = g_string_new(NULL);
	s->done = done;
	s->arg = arg;
	op_post(&s->op);
}
