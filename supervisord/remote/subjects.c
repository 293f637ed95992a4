#include "supervisord/remote/subjects.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/base/token.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/jobs/run_as.h"
#include "supervisord/jobs/token_bounds.h"
#include "supervisord/remote/worker_rights.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

struct check {
	struct op op;
	method_fn *method;
	local_host_t *local; /* while it runs */
	GArray *ids;
	const char *schedule;
	json_t *running;
	GHashTable *refused; /* ids */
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
	struct need need = need_of_lane(&(struct lane){ .need = column[2].p });

	if (token_check_queue(t, column[1].p, NULL) && token_check_task(t, need.task, NULL) &&
	    (t->role != ROLE_SUBMIT || g_strcmp0(column[3].p, t->user) == 0) &&
	    (!c->running || remote_worker_may_run(c->local, &need)))
		return;
	if (c->running)
		g_hash_table_add(c->refused, g_memdup2(&column[0].n, sizeof(int64_t)));
	else if (!c->op.error)
		fail(&c->op.error, ERR_FORBIDDEN, "job %" PRId64 " is not among those of token %s",
		    column[0].n, t->name);
}

/* One that does not exist is left to the method. */
static void
check_schedule(struct db *db, struct check *c)
{
	const struct token *t = c->op.req->peer->token;
	g_autoptr(schedule_t) s = schedule_read(db, c->schedule, NULL);
	g_autoptr(json_t) spec = s && s->job.spec ? json_copy(s->job.spec) : NULL;

	if (spec)
		json_object_update_missing(spec, s->job.from_host);
	if (s &&
	    (!spec || s->has_declared_command ||
		!token_check_new_job(t, c->local, s->job.spec, spec, NULL)))
		fail(&c->op.error, ERR_FORBIDDEN, "schedule %s is not among those of token %s",
		    c->schedule, t->name);
}

static void
run_check(struct db *db, struct op *op)
{
	struct check *c = (struct check *)op;

	c->local = local_host_for(db);
	if (c->schedule)
		check_schedule(db, c);
	else
		db_each(db, "jobs_bounds", ARGS(IDS(c->ids->data, c->ids->len)), check_job, c);
}

static void
check_done(struct op *op)
{
	struct check *c = (struct check *)op;

	/* A hello would leave a session behind that nothing ends. */
	if (!op->error && op->req->peer->gone)
		fail(&op->error, ERR_NOT_RUNNING, "the client has gone");
	if (op->error)
		return;
	if (c->running)
		remote_hello_drop_foreign(op->req->peer->token, c->running, c->refused);
	c->method(g_steal_pointer(&op->req));
}

static void
check_clear(struct op *op)
{
	struct check *c = (struct check *)op;

	g_array_unref(c->ids);
	g_hash_table_unref(c->refused);
}

static bool
needs_the_store(const struct subjects *s, const struct token *t)
{
	if (json_array_size(s->running) > 0)
		return true;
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
	g_autoptr(json_t) ids = s->jobs ? json_incref(s->jobs) : json_array();

	for (size_t i = 0; i < json_array_size(s->running); i++)
		json_array_append_new(
		    ids, json_integer(get_int(json_array_get(s->running, i), "id", 0)));
	c->method = method;
	c->ids = value_ids(ids);
	c->schedule = s->schedule;
	c->running = s->running;
	c->refused = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	op_post(&c->op);
}
