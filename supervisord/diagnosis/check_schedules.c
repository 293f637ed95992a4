/* doctor's check of the schedules: those that cannot be read, are late, or keep skipping ticks. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/cron/cron.h"
#include "proto/schedule.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/store/cell.h"

#define SKIPS_WARN 2
#define LATE_WARN MINUTE
#define PAGE 500
#define PAGE_BYTES (1 << 20)

struct findings {
	enum status status;
	struct check lines; /* the first FINDINGS_MAX */
	int64_t count;
};

struct inspection {
	struct db *db;
	const char *ctl;
	struct findings failures, warnings;
	int64_t schedules, paused, unreadable;
	const struct roster *roster; /* read when first needed */
};

G_GNUC_PRINTF(3, 4)
static void
add_finding(struct findings *f, const schedule_t *s, const char *fmt, ...)
{
	va_list ap;

	if (++f->count > FINDINGS_MAX)
		return;
	va_start(ap, fmt);
	g_autofree char *what = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	check_add(&f->lines, f->status, "%s %s", s->name, what);
}

static struct clock_text
whole_seconds(int64_t ms)
{
	return duration_text(ms / SECOND * SECOND);
}

static void
explain_skips(struct inspection *in, const schedule_t *s, const char *name)
{
	g_autoptr(json_t) jobs = db_rows(in->db, "unfinished_by_name", ARGS(TEXT(s->name)));
	int64_t id = get_int(json_array_get(jobs, 0), "id", 0);

	if (id != 0 && s->overlap != OVERLAP_ALLOW)
		add_finding(&in->warnings, s,
		    "has skipped %" PRId64 " ticks in a row, and job %" PRId64
		    " is unfinished; see: %s why %" PRId64,
		    s->skips, id, in->ctl, id);
	else
		add_finding(&in->warnings, s,
		    "has skipped %" PRId64 " ticks in a row; see: %s schedule runs %s", s->skips,
		    in->ctl, name);
}

/* Returns what to do if its jobs would wait because no worker allows them, and otherwise NULL. */
static const char *
explain_no_shell(struct inspection *in, const schedule_t *s)
{
	const json_t *spec = s->job.spec;
	const char *queue = get_str(spec, "queue"), *host = get_str(spec, "host");
	struct need need = need_of_spec(spec);

	if (!need.shell_jobs)
		return NULL;

	struct lane lane = { queue ? queue : get_str(job_defaults(), "queue"),
		host && !g_str_equal(host, "any") ? host : "",
		db_keep(in->db, need_to_text(&need), g_free) };

	in->roster = in->roster ? in->roster : roster_read(in->db);
	if (roster_coverage(in->roster, &lane) != COVERAGE_NO_SHELL)
		return NULL;
	return db_keep(in->db, coverage_explain(COVERAGE_NO_SHELL, &lane, NULL), g_free);
}

static void
check_schedule(struct inspection *in, const schedule_t *s)
{
	g_autofree char *name = text_shell_word(s->name);
	int64_t now = in->db->now;
	const char *no_shell;

	in->schedules++;
	in->paused += s->paused;
	in->unreadable += s->error != NULL;
	if (s->error != NULL)
		add_finding(&in->failures, s,
		    "cannot be read (%s); set it again, or: %s schedule remove %s", s->error,
		    in->ctl, name);
	else if (s->paused)
		return;
	else if (schedule_is_overdue(s, now))
		add_finding(&in->failures, s,
		    "has had no success for %s, and expects one every %s; see: %s schedule runs %s",
		    whole_seconds(now - schedule_no_success_since(s)).s,
		    duration_text(s->expect_success).s, in->ctl, name);
	else if ((no_shell = explain_no_shell(in, s)))
		add_finding(&in->warnings, s, "makes jobs that cannot start: %s", no_shell);
	else if (s->skips >= SKIPS_WARN)
		explain_skips(in, s, name);
	else if (s->next_at != 0 && s->next_at < now - LATE_WARN)
		add_finding(&in->warnings, s,
		    "was due %s ago, and no supervisor has served it; see: %s hosts",
		    whole_seconds(now - s->next_at).s, in->ctl);
	else if (s->next_at != 0 && s->next_at > cron_first(s->cron, now + LATE_WARN))
		add_finding(&in->warnings, s,
		    "waits for %s, since the clock was set back; to go on from now: %s schedule "
		    "resume %s",
		    time_text(s->next_at).s, in->ctl, name);
}

static void
check_all_pages(struct inspection *in)
{
	g_autofree char *cursor = g_strdup("");
	/* GLib reads a zone's file again unless somebody still holds the zone. */
	g_autoptr(GHashTable) zones =
	    g_hash_table_new_full(NULL, NULL, (GDestroyNotify)g_time_zone_unref, NULL);

	for (size_t count = 1; count > 0;) {
		g_autoptr(json_t) rows = db_rows(
		    in->db, "schedules_page", ARGS(TEXT(cursor), INT(PAGE), INT(PAGE_BYTES)));

		count = json_array_size(rows);
		for (size_t i = 0; i < count; i++) {
			g_autoptr(schedule_t) s =
			    schedule_from_row(in->db, json_array_get(rows, i));

			check_schedule(in, s);
			if (s->cron != NULL)
				g_hash_table_add(zones, g_time_zone_ref(s->cron->zone));
			g_free(cursor);
			cursor = g_strdup(s->name);
		}
	}
}

void
check_schedules(struct check *c, struct db *db)
{
	struct inspection in = { db, local_host_for(db)->ctl, { STATUS_FAIL }, { STATUS_WARN } };

	check_all_pages(&in);
	c->has_own_event = in.failures.count > 0 && in.unreadable == 0;
	check_append(c, &in.failures.lines);
	check_append(c, &in.warnings.lines);
	check_clear(&in.failures.lines);
	check_clear(&in.warnings.lines);
	int64_t omitted =
	    MAX(in.failures.count - FINDINGS_MAX, 0) + MAX(in.warnings.count - FINDINGS_MAX, 0);
	if (omitted > 0)
		check_add(
		    c, STATUS_WARN, "and %" PRId64 " more; see: %s schedule list", omitted, in.ctl);
	if (!c->lines)
		check_add(c, STATUS_OK, "%" PRId64 " active, %" PRId64 " paused",
		    in.schedules - in.paused, in.paused);
}
