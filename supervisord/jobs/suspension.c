#include "supervisord/jobs/suspension.h"

#include "lib/base/text.h"

const char *const suspension_kind_names[] = { "", "gate", "sleep", "snooze", "await", "join",
	"hold", NULL };

/* The column can be out of date in other states, since not every statement writes it. */
static bool
may_be_suspended(const struct job *job)
{
	if (job->state == JOB_RUNNING)
		return job->requested_outcome == OUTCOME_PAUSED ||
		    job->requested_outcome == OUTCOME_SUSPENDED;
	return job->state == JOB_PAUSED || job->state == JOB_DELAYED || job->state == JOB_BLOCKED;
}

struct suspension
suspension_of(struct db *db, const struct job *job)
{
	json_t *map = job->gate && may_be_suspended(job) ? json_loads(job->gate, 0, NULL) : NULL;

	if (!map)
		return (struct suspension){ NOT_SUSPENDED };
	db_keep(db, map, (GDestroyNotify)json_decref);

	const char *kind = get_str(map, "kind");

	return (struct suspension){
		kind ? MAX(text_index(suspension_kind_names, kind), 0) : SUSPENDED_AT_GATE,
		get_str(map, "name"),
		get_str(map, "message"),
		get_int(map, "until", 0),
	};
}

/* A gate has no kind, as in release 0.1.  The others begin with it, which "why" groups them by. */
void
suspension_set(struct db *db, struct job *job, struct suspension s)
{
	g_autoptr(json_t) map = json_object();
	GString *text = g_string_new(NULL);

	if (s.kind != SUSPENDED_AT_GATE)
		set_str(map, "kind", suspension_kind_names[s.kind]);
	if (s.name)
		set_str(map, "name", s.name);
	if (s.kind == SUSPENDED_AT_GATE)
		set_str(map, "message", s.message);
	if (s.until)
		set_int(map, "until", s.until);
	value_dump(text, map);
	job->gate = db_keep(db, g_string_free(text, false), g_free);
}

bool
job_is_held(struct db *db, const struct job *job)
{
	return suspension_of(db, job).kind == SUSPENDED_HOLD;
}
