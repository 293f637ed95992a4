/* The methods that change one schedule. */
#include "lib/base/error.h"
#include "supervisord/cron/cron.h"
#include "supervisord/cron/define.h"
#include "supervisord/cron/fire.h"
#include "supervisord/store/store.h"

struct setting {
	struct op op;
	struct definition definition;
};

static void
set_run(struct db *db, struct op *op)
{
	const struct definition *d = &((struct setting *)op)->definition;
	g_autoptr(json_t) roster = NULL;
	g_autofree char *warning = NULL;

	if (!admission_guard(db, &d->admission, &roster, &warning, &op->error))
		return;

	g_autoptr(schedule_t) s = definition_store(db, d);

	if (s == NULL)
		return;
	op->result = schedule_to_json(db, s);
	if (warning != NULL)
		set_str(op->result, "warning", warning);
	if (get_bool(d->args, "dry_run")) {
		set_bool(op->result, "dry_run", true);
		db_abort(db);
	}
}

static void
set_clear(struct op *op)
{
	definition_clear(&((struct setting *)op)->definition);
}

void
cron_set(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, set_run, .clear = set_clear };
	struct setting *setting = op_new(&type, sizeof *setting, req);

	if (definition_init(&setting->definition, req->args, req->peer, &setting->op.error))
		op_post(&setting->op);
	else
		op_finish(&setting->op);
}

static schedule_t *
take(struct db *db, struct op *op)
{
	return schedule_take(db, get_str(op->req->args, "name"), &op->error);
}

static schedule_t *
take_readable(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s = take(db, op);

	if (s == NULL || s->error == NULL)
		return g_steal_pointer(&s);
	fail(&op->error, ERR_WRONG_STATE,
	    "schedule %s cannot be read (%s); set it again, or remove it", s->name, s->error);
	return NULL;
}

static void
pause_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s = take(db, op);

	if (s == NULL)
		return;
	if (!s->paused) {
		s->paused = true;
		schedule_save(db, s);
		schedule_changed(db, s->name, "paused", op->req->peer);
	}
	op->result = schedule_to_json(db, s);
}

void
cron_pause(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, pause_run };

	op_post_new(&type, req);
}

static void
resume_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s = take_readable(db, op);

	if (s == NULL)
		return;

	/* Its next tick is later than this only if the clock has been set back. */
	int64_t first = schedule_first_tick(s->cron, db->now);

	if (s->paused || s->next_at > first) {
		fire_pass_over(db, s, "it was paused");
		s->next_at = MIN(s->next_at, first);
		s->paused = false;
		s->skips = 0;
		s->watched_from = db->now;
		s->alarm_at = s->expect_success != 0 ? db->now + s->expect_success : 0;
		schedule_save(db, s);
		schedule_changed(db, s->name, "resumed", op->req->peer);
	}
	op->result = schedule_to_json(db, s);
}

void
cron_resume(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, resume_run };

	op_post_new(&type, req);
}

static void
run_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s = take_readable(db, op);

	if (s != NULL)
		op->result = fire_by_hand(db, s, op->req->peer, &op->error);
}

void
cron_run(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_run };

	op_post_new(&type, req);
}

static void
remove_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s = take(db, op);

	if (s == NULL)
		return;
	schedule_delete(db, s->name, op->req->peer);
	op->result = json_pack("{so sb}", "name", value_str(s->name), "removed", true);
}

void
cron_remove(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, remove_run };

	op_post_new(&type, req);
}
