/* The method "dependencies": the jobs that one runs after, and those that still wait for it. */
#include "supervisord/methods/methods.h"
#include "supervisord/store/job.h"
#include "supervisord/store/store.h"

#define SHOWN 100

static json_t *
outline(struct db *db, const GArray *ids)
{
	return db_rows(db, "jobs_outline", ARGS(IDS(ids->data, MIN(ids->len, SHOWN))));
}

static void
run_dependencies(struct db *db, struct op *op)
{
	int64_t id = get_int(op->req->args, "id", 0);
	struct job *job = job_read(db, id);

	if (!job) {
		no_such_job(id, &op->error);
		return;
	}

	g_autoptr(GArray) after = value_ids(json_object_get(job_spec(job), "after"));
	g_autoptr(GArray) dependents = db_ids(db, "dependents_first", ARGS(INT(id), INT(SHOWN)));

	op->result = json_pack(
	    "{so so}", "after", outline(db, after), "dependents", outline(db, dependents));
}

void
method_dependencies(struct request *req)
{
	static const struct op_type type = { THREAD_READER, run_dependencies };

	op_post_new(&type, req);
}
