#include "supervisord/dispatch/job_progress.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/store/store.h"

#define WRITE_EVERY 500
#define OPEN_STEPS_MAX 100

/* What has changed since the last write.  A negative number or a NULL has not. */
struct report {
	int64_t done, total;
	char *message, *step, *warning;
};

#define NO_CHANGE ((struct report){ -1, -1 })

struct job_progress {
	struct attempt_id id;
	struct report unwritten;
	struct event *timer; /* it is pending exactly while something is unwritten */
	int64_t written_at;  /* steady */
	GQueue steps;	     /* begun and not ended, the latest first */
	GHashTable *passed;
	char *warning;
};

struct write {
	struct op op;
	struct attempt_id id;
	struct report report;
};

static void
report_clear(struct report *r)
{
	g_free(r->message);
	g_free(r->step);
	g_free(r->warning);
}

static void
run_writes(struct db *db, struct op **ops, size_t n)
{
	g_autoptr(GArray) cells = cells_new();
	g_autoptr(GHashTable) jobs = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (size_t i = 0; i < n; i++) {
		struct write *w = (struct write *)ops[i];
		const struct report *r = &w->report;

		/* One statement cannot change a row twice. */
		if (g_hash_table_contains(jobs, &w->id.job)) {
			db_many(db, "progress_write", cells, g_hash_table_size(jobs), NULL);
			g_array_set_size(cells, 0);
			g_hash_table_remove_all(jobs);
		}
		g_hash_table_add(jobs, &w->id.job);
		cells_add(cells,
		    ARGS(INT(w->id.job), INT(w->id.number), INT_IF(r->done >= 0, r->done),
			INT_IF(r->total >= 0, r->total),
			TEXT(r->message ? db_printf(db, "%s", r->message) : NULL), TEXT(r->step),
			TEXT(r->warning)));
	}
	db_many(db, "progress_write", cells, g_hash_table_size(jobs), NULL);
}

/* A job does not fail because its progress could not be stored. */
static void
write_done(struct op *op)
{
	g_clear_error(&op->error);
	op->result = json_object();
}

static void
write_clear(struct op *op)
{
	report_clear(&((struct write *)op)->report);
}

static void
write_now(struct job_progress *p, struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, .run_many = run_writes,
		.done = write_done, .clear = write_clear };
	struct write *w = op_new(&type, sizeof *w, req);

	w->id = p->id;
	w->report = p->unwritten;
	w->op.cheap = true;
	p->unwritten = NO_CHANGE;
	p->written_at = steady_now();
	event_del(p->timer);
	op_post(&w->op);
}

static void
on_timer(evutil_socket_t fd, short what, void *p)
{
	write_now(p, NULL);
}

/* A report that is written at once is answered after that, so that whoever looks next sees it. */
static void
write_soon(struct job_progress *p, struct request *req)
{
	int64_t wait = p->written_at + WRITE_EVERY - steady_now();

	if (wait <= 0 && !store_error()) {
		write_now(p, req);
		return;
	}
	if (!evtimer_pending(p->timer, NULL))
		timer_set(p->timer, wait > 0 ? wait : WRITE_EVERY);
	if (req)
		req->answer(req, json_object(), NULL);
}

struct job_progress *
job_progress_new(struct attempt_id id)
{
	struct job_progress *p = g_new(struct job_progress, 1);

	*p = (struct job_progress){ id, NO_CHANGE, evtimer_new(store_loop(), on_timer, p),
		.written_at = steady_now() - WRITE_EVERY,
		.passed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	return p;
}

void
job_progress_free(struct job_progress *p)
{
	if (!p)
		return;
	report_clear(&p->unwritten);
	event_free(p->timer);
	g_queue_clear_full(&p->steps, g_free);
	g_hash_table_unref(p->passed);
	g_free(p->warning);
	g_free(p);
}

void
job_progress_flush(struct job_progress *p)
{
	if (p && evtimer_pending(p->timer, NULL))
		write_now(p, NULL);
}

static void
replace(char **text, const char *new)
{
	g_free(*text);
	*text = g_strdup(new);
}

void
job_progress_report(struct job_progress *p, struct request *req)
{
	if (json_object_get(req->args, "done")) {
		p->unwritten.done = get_int(req->args, "done", 0);
		p->unwritten.total = get_int(req->args, "total", -1);
	}
	if (get_str(req->args, "message"))
		replace(&p->unwritten.message, get_str(req->args, "message"));
	write_soon(p, req);
}

static void
remove_step(struct job_progress *p, const char *name)
{
	GList *link = g_queue_find_custom(&p->steps, name, (GCompareFunc)strcmp);

	if (!link)
		return;
	g_free(link->data);
	g_queue_delete_link(&p->steps, link);
}

static void
show_latest_step(struct job_progress *p)
{
	replace(&p->unwritten.step, p->steps.head ? p->steps.head->data : "");
	write_soon(p, NULL);
}

void
job_progress_begin_step(struct job_progress *p, const char *name)
{
	remove_step(p, name);
	g_queue_push_head(&p->steps, g_strdup(name));
	if (p->steps.length > OPEN_STEPS_MAX)
		g_free(g_queue_pop_tail(&p->steps));
	show_latest_step(p);
}

void
job_progress_end_step(struct job_progress *p, const char *name)
{
	remove_step(p, name);
	show_latest_step(p);
}

const char *
job_progress_pass(struct job_progress *p, const char *what, const char *name)
{
	if (g_hash_table_add(p->passed, g_strconcat(what, " ", name, NULL)))
		return NULL;
	g_free(p->warning);
	p->warning = g_strdup_printf("the name of %s %s was used twice in one attempt, so the "
				     "second only replayed the first; give each its own name",
	    what, name);
	replace(&p->unwritten.warning, p->warning);
	write_soon(p, NULL);
	return p->warning;
}
