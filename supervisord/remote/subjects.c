#include "supervisord/remote/subjects.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/base/token.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/token_bounds.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

struct check {
	struct op op;
	method_fn *method;
	GArray *ids;
	const char *schedule;
	bool may_be_new;
};

void
subjects_add_jobs(struct subjects *s, json_t *ids)
{
	if (ids && !s->jobs)
		s->jobs = json_array();
	if (json_is_array(ids))
		json_array_extend(s->jobs, ids);
	else if (ids)
		json_array_append(s->jobs, ids);
}

/* The columns are id, queue, need and submitter. */
static void
check_job(const struct cell *column, void *arg)
{
	struct check *c = arg;
	const struct token *t = c->op.req->peer->token;
	bool is_its_own =
	    token_covers_lane(t, &(struct lane){ .queue = column[1].p, .need = column[2].p }) &&
	    (t->role != ROLE_SUBMIT || g_strcmp0(column[3].p, t->user) == 0);

	if (!is_its_own && !c->op.error)
		fail(&c->op.error, ERR_FORBIDDEN, "job %" PRId64 " is not among those of token %s",
		    column[0].n, t->name);
}

static void
check_schedule(struct db *db, struct check *c)
{
	const struct token *t = c->op.req->peer->token;
	g_autoptr(schedule_t) s =
	    schedule_read(db, c->schedule, c->may_be_new ? NULL : &c->op.error);
	g_autoptr(json_t) spec = s && s->job.spec ? json_copy(s->job.spec) : NULL;

	if (spec)
		json_object_update_missing(spec, s->job.from_host);
	if (s &&
	    (!spec || s->has_declared_command ||
		!token_check_new_job(t, local_host_for(db), s->job.spec, spec, NULL)))
		fail(&c->op.error, ERR_FORBIDDEN, "schedule %s is not among those of token %s",
		    c->schedule, t->name);
}

/* What does not exist is refused here, since it may be another's by the time the method runs. */
static void
run_check(struct db *db, struct op *op)
{
	struct check *c = (struct check *)op;

	if (c->schedule)
		check_schedule(db, c);
	else if (ids_exist(db, c->ids, &op->error))
		db_each(db, "jobs_bounds", ARGS(IDS(c->ids->data, c->ids->len)), check_job, c);
}

static void
check_done(struct op *op)
{
	struct check *c = (struct check *)op;

	if (!op->error)
		c->method(g_steal_pointer(&op->req));
}

static void
check_clear(struct op *op)
{
	g_array_unref(((struct check *)op)->ids);
}

static bool
needs_the_store(const struct subjects *s, const struct token *t)
{
	return (s->jobs || s->schedule) && (token_is_bounded(t) || t->role == ROLE_SUBMIT);
}

void
subjects_check(const struct subjects *s, struct request *req, method_fn *method)
{
	static const struct op_type type = { THREAD_READER, run_check, .done = check_done,
		.clear = check_clear };

	if (!needs_the_store(s, req->peer->token)) {
		method(req);
		return;
	}

	struct check *c = op_new(&type, sizeof *c, req);

	c->method = method;
	c->ids = value_ids(s->jobs);
	c->schedule = s->schedule;
	c->may_be_new = s->may_be_new;
	op_post(&c->op);
}
