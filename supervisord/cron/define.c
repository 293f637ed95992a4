#include <string.h>

#include "lib/cron/zone.h"
#include "lib/os/proc.h"
#include "supervisord/cron/define.h"
#include "supervisord/cron/fire.h"
#include "supervisord/store/spec.h"

bool
definition_init(struct definition *d, const json_t *args, const struct peer *who, GError **err)
{
	*d = (struct definition){ .args = json_deep_copy(args), .who = who };
	if (!schedule_check(args, err))
		return false;

	const char *given = get_str(args, "tz");
	g_autofree char *zone = given != NULL ? g_strdup(given) : zone_of_host(err);

	d->cron = zone != NULL ? cron_parse(get_str(args, "expr"), zone, err) : NULL;
	if (d->cron == NULL)
		return false;
	set_str(d->args, "tz", zone);
	fields_fill(schedule_policy_fields, d->args);
	if (d->cron->kind == CRON_REBOOT && get_str(args, "host") == NULL)
		set_str(d->args, "host", local_host()->host);
	d->template = template_new(d->args, &d->admission, who, err);
	return d->template != NULL;
}

void
definition_clear(struct definition *d)
{
	json_decref(d->args);
	cron_free(d->cron);
	json_decref(d->template);
	admission_clear(&d->admission);
}

static void
write_row(struct db *db, const struct definition *d, local_host_t *local)
{
	const json_t *args = d->args;
	bool at_boot = d->cron->kind == CRON_REBOOT;
	g_autofree char *job = spec_encode(template_job(d->template));
	g_autofree char *task = spec_encode(json_object_get(d->template, "task"));

	db_exec(db, "schedule_define",
	    ARGS(TEXT(get_str(args, "name")), TEXT(get_str(args, "expr")),
		TEXT(get_str(args, "tz")), TEXT(get_str(args, "overlap")),
		TEXT(get_str(args, "catch_up")), INT(get_int(args, "expect_success_ms", 0)),
		TEXT(job), TEXT(d->source), TEXT(at_boot ? local->node : NULL),
		TEXT(at_boot ? local->host : NULL), TEXT(db_printf(db, "%s", d->who->user)),
		INT(db->now), TEXT(task), TEXT(template_home(d->template))));
}

/* Its jobs will be submitted by nobody, so this is the line that says who gave the command. */
static void
audit_command(struct db *db, const char *name, const struct definition *d)
{
	const json_t *job = template_job(d->template);

	if (!job_needs_shell(job))
		return;

	g_autofree char *start = job_command_start(job);

	audit_add(db->audit, AUDIT_SHELL_JOBS, "schedule_changed", d->who,
	    A_FIELDS(A_STR("schedule", name), A_STR("cwd", get_str(job, "cwd")),
		A_STR("command", start)));
}

static bool
same_times(const schedule_t *old, const struct definition *d)
{
	return str_is(old->row, "expr", get_str(d->args, "expr")) &&
	    str_is(old->row, "tz", get_str(d->args, "tz"));
}

schedule_t *
definition_store(struct db *db, const struct definition *d)
{
	const char *name = get_str(d->args, "name");
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(schedule_t) old = schedule_take(db, name, NULL);
	const char *boot_id = d->cron->kind == CRON_REBOOT ? proc_boot_id() : NULL;
	bool goes_on = old != NULL && old->next_at > 0 && same_times(old, d);

	if (old != NULL && old->error == NULL && !goes_on)
		fire_pass_over(db, old, "the schedule was replaced");
	write_row(db, d, local);

	g_autoptr(schedule_t) s = schedule_read(db, name, NULL);

	if (s == NULL)
		return NULL;

	/* Setting it again as it was neither loses a tick nor puts one off, nor quiets its alarm.
	 */
	int64_t first = schedule_first_tick(d->cron, db->now);

	s->next_at = goes_on ? MIN(s->next_at, first) : first;
	if (old == NULL || old->expect_success == 0)
		s->watched_from = db->now;
	s->alarm_at = s->expect_success != 0 ? schedule_dry_since(s) + s->expect_success : 0;
	s->boot_id = boot_id;
	schedule_save(db, s);
	schedule_changed(db, name, d->source != NULL ? "imported" : "set", d->who);
	audit_command(db, name, d);
	return schedule_read(db, name, NULL);
}
