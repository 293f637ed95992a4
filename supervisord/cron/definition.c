#include "supervisord/cron/definition.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/os/proc.h"
#include "proto/schedule_zone.h"
#include "supervisord/cron/fire.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/spec.h"

/* Reads all but the job.  Returns a copy of args with the defaults filled in, or NULL. */
static json_t *
read_args(struct definition *d, const json_t *args, const char *host, GError **err)
{
	if (!schedule_check(args, err))
		return NULL;
	d->name = g_strdup(get_str(args, "name"));
	d->expr = g_strdup(get_str(args, "expr"));
	d->tz = schedule_zone(get_str(args, "tz"), err);
	d->cron = d->tz != NULL ? cron_parse_for(d->name, d->expr, d->tz, err) : NULL;
	if (d->cron == NULL)
		return NULL;

	json_t *filled = json_deep_copy(args);

	cron_set_jitter(d->cron, d->name, get_int(args, "jitter_ms", 0));
	fields_fill(schedule_policy_fields, filled);
	d->overlap = text_index(overlap_names, get_str(filled, "overlap"));
	d->catch_up = text_index(catch_up_names, get_str(filled, "catch_up"));
	d->expect_success = get_int(filled, "expect_success_ms", 0);
	if (d->cron->kind == CRON_REBOOT && get_str(args, "host") == NULL)
		set_str(filled, "host", host);
	return filled;
}

bool
definition_init(struct definition *d, const json_t *args, const struct peer *who, GError **err)
{
	ASSERT_LOOP_THREAD();
	*d = (struct definition){ .who = who };

	g_autoptr(json_t) filled = read_args(d, args, local_host()->host, err);

	return filled != NULL && template_init(&d->job, filled, &d->admission, who, err);
}

bool
definition_init_declared(struct definition *d, json_t *args, json_t *defaults,
    const struct declaration *declaration, GError **err)
{
	*d = (struct definition){ .declaration = declaration };
	/* A host of a later release may have written options that this one does not know. */
	if (!fields_check(
		FIELD_TABLES(schedule_time_fields, schedule_policy_fields, job_fields), args, err))
		return false;

	g_autoptr(json_t) filled = read_args(d, args, declaration->host, err);

	if (filled != NULL)
		template_init_declared(&d->job, filled, defaults);
	return filled != NULL;
}

void
definition_clear(struct definition *d)
{
	g_free(d->name);
	g_free(d->expr);
	g_free(d->tz);
	cron_free(d->cron);
	template_clear(&d->job);
	admission_clear(&d->admission);
}

/*
 * A host of release 0.1 cannot read some schedules, and would put off their ticks if it came to
 * them first.  So those for one host are left to that host, as are those that need its files.
 */
static const char *
home_of(const struct definition *d)
{
	const char *host = get_str(d->job.spec, "host");
	bool is_new = d->job.jitter > 0 || job_find_field(d->job.spec, JOB_FIELD_SINCE_0_2) ||
	    strchr(d->expr, '~') || (d->cron->match[CRON_DAY] >> CRON_LAST_DAY & 1);

	if (is_new && d->declaration == NULL && g_strcmp0(host, "any") != 0)
		return host;
	return template_home(&d->job);
}

static void
write_row(struct db *db, const struct definition *d)
{
	g_autoptr(local_host_t) local = local_host_ref();
	bool at_boot = d->cron->kind == CRON_REBOOT;
	const char *node = d->declaration != NULL ? d->declaration->node : local->node;
	const char *host = d->declaration != NULL ? d->declaration->host : local->host;
	const char *user = d->declaration != NULL ? d->declaration->path : d->who->user;
	g_autofree char *spec = template_encode(&d->job);
	g_autofree char *from_host = spec_encode(d->job.from_host);

	db_exec(db, "schedule_define",
	    ARGS(TEXT(d->name), TEXT(d->expr), TEXT(d->tz), TEXT(overlap_names[d->overlap]),
		TEXT(catch_up_names[d->catch_up]), INT(d->expect_success), TEXT(spec),
		TEXT(d->source), TEXT(at_boot ? node : NULL), TEXT(at_boot ? host : NULL),
		TEXT(db_printf(db, "%s", user)), INT(db->now), TEXT(from_host), TEXT(home_of(d))));
}

/* No user submits a schedule's jobs, so this audit line is what says who gave the command. */
static void
audit_command(struct db *db, const struct definition *d)
{
	const json_t *job = d->job.spec;

	if (!job_needs_shell(job))
		return;

	g_autofree char *start = job_command_start(job);

	audit_add(db->audit, AUDIT_SHELL_JOBS, "schedule_changed", d->who,
	    A_FIELDS(A_STR("schedule", d->name), A_STR("cwd", get_str(job, "cwd")),
		A_STR("command", start)));
}

static bool
has_same_times(const schedule_t *old, const struct definition *d)
{
	return g_strcmp0(old->expr, d->expr) == 0 && g_strcmp0(old->tz, d->tz) == 0;
}

/* The boot that an @reboot schedule need not run for. */
static const char *
last_boot(const schedule_t *old, const struct definition *d)
{
	if (d->cron->kind != CRON_REBOOT)
		return NULL;
	if (d->declaration == NULL)
		return proc_boot_id();
	/* A file that was edited before the machine came up must not cost that boot its run. */
	if (old != NULL && old->boot_id != NULL &&
	    g_strcmp0(old->boot_host, d->declaration->host) == 0)
		return old->boot_id;
	return d->boot_id;
}

schedule_t *
definition_store(struct db *db, const struct definition *d)
{
	ASSERT_WRITER_THREAD();

	g_autoptr(schedule_t) old = schedule_read_for_update(db, d->name, NULL);
	bool keeps_ticks = old != NULL && old->next_at > 0 && has_same_times(old, d);

	if (old != NULL && old->error == NULL && !keeps_ticks)
		skip_due_ticks(db, old, "the schedule was replaced");
	write_row(db, d);

	g_autoptr(schedule_t) s = schedule_read(db, d->name, NULL);

	if (s == NULL)
		return NULL;

	/* Setting a schedule again unchanged must not lose or delay a tick, or reset its alarm. */
	int64_t first = schedule_first_tick(d->cron, db->now);

	if (keeps_ticks && old->cron != NULL)
		s->next_at += d->cron->delay - old->cron->delay;
	s->next_at = keeps_ticks ? MIN(s->next_at, first) : first;
	if (old == NULL || old->expect_success == 0)
		s->watched_from = db->now;
	s->alarm_at = s->expect_success != 0 ? schedule_no_success_since(s) + s->expect_success : 0;
	schedule_set_boot_id(s, last_boot(old, d));
	schedule_save(db, s);
	schedule_changed(db, d->name, d->source != NULL ? "imported" : "set", d->who);
	audit_command(db, d);
	return schedule_read(db, d->name, NULL);
}
