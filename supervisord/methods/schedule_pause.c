/* schedule.pause and schedule.resume.  The ticks in between are recorded as skipped. */
#include "supervisord/cron/fire.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/cron/view.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

static void
pause_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s =
	    schedule_read_for_update(db, get_str(op->req->args, "name"), &op->error);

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
method_schedule_pause(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, pause_run };

	op_post_new(&type, req);
}

static void
resume_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s =
	    schedule_read_for_update(db, get_str(op->req->args, "name"), &op->error);

	if (s == NULL || !schedule_check_readable(s, &op->error))
		return;

	/* next_at can be later than this only if the clock was set back.  Resuming fixes that. */
	int64_t first = schedule_first_tick(s->cron, db->now);

	if (s->paused || s->next_at > first) {
		skip_due_ticks(db, s, "it was paused");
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
method_schedule_resume(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, resume_run };

	op_post_new(&type, req);
}
