#include "supervisord/jobs/on_failure.h"

#include "supervisord/base/log.h"
#include "supervisord/jobs/admission.h"
#include "supervisord/jobs/admit.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/view.h"

static const struct job_alert_hooks *alert_hooks;

void
jobs_set_alert_hooks(const struct job_alert_hooks *hooks)
{
	alert_hooks = hooks;
}

/* Params that are too large are cut down, since a job that is told less is better than none. */
static void
shrink_params(json_t *spec)
{
	const struct field *field = field_by_key(FIELD_TABLES(job_fields), "params");
	json_t *params = json_object_get(spec, "params");

	if (!params || field_check(field, params, NULL))
		return;
	set_str(params, "params", NULL);
	set_str(params, "result", NULL);
	if (!field_check(field, params, NULL))
		json_object_set_new(spec, "params",
		    json_pack("{sO* sO*}", "id", json_object_get(params, "id"), "name",
			json_object_get(params, "name")));
}

/* Arguments and paths may hold any bytes, and params may not.  Writing JSON replaces those. */
static json_t *
copy_as_utf8(const json_t *value)
{
	g_autoptr(GString) text = g_string_new(NULL);

	value_dump(text, value);
	return json_loads(text->str, JSON_ALLOW_NUL, NULL);
}

/* The stored key "alert" marks such a job, so that its own death does not submit another. */
void
submit_on_failure(struct db *db, const char *task, json_t *params)
{
	g_autoptr(json_t) draft =
	    json_pack("{ss sb so*}", "name", task, "alert", true, "params", params);
	g_autoptr(GError) err = NULL;
	struct admission a, *list = &a;

	shrink_params(draft);
	g_autoptr(json_t) spec = copy_as_utf8(draft);
	if (admission_init(&a, spec, NULL, &err))
		jobs_admit(db, &list, 1);
	else
		log_warn("cannot submit the on-failure task %s: %s", task, err->message);
	if (!err && a.row.result == ADMIT_BUSY)
		db_retry_later(db);
	admission_clear(&a);
}

static bool
is_smoke_test(const struct job *job)
{
	return g_str_has_prefix(job->lane.queue, SMOKE_QUEUE_PREFIX);
}

void
report_gate(struct db *db, const struct job *job)
{
	if (!is_smoke_test(job))
		alert_hooks->at_gate(db, job);
}

void
report_dead_job(struct db *db, struct job *job)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const json_t *spec = job_spec(job);
	const char *task =
	    get_str(spec, "on_failure") ? get_str(spec, "on_failure") : local->on_failure;

	if (is_smoke_test(job))
		return;
	alert_hooks->dead(db, job);
	if (task && !get_bool(spec, "alert"))
		submit_on_failure(db, task, view_job(db, job->id));
}
