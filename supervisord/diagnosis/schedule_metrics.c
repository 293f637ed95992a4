/* Prometheus text about schedules. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "supervisord/base/prometheus.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define LAST_SUCCESS "schedule_last_success_timestamp_seconds"

struct scrape {
	struct op op;
	GString *text;
	void (*done)(const GString *text, void *arg);
	void *arg;
};

static void
add_sample(const struct cell *column, void *out)
{
	metric_begin(out, LAST_SUCCESS, "schedule", column[0].p);
	g_string_append_printf(out, "} %" PRId64 "\n", column[1].null ? 0 : column[1].n / SECOND);
}

static void
metrics_run(struct db *db, struct op *op)
{
	GString *text = ((struct scrape *)op)->text;

	g_string_truncate(text, 0);
	metric_heading(text, LAST_SUCCESS, "gauge", "When a run last succeeded; 0 if none has.");
	db_each(db, "schedule_successes", NULL, add_sample, text);
}

static void
metrics_done(struct op *op)
{
	struct scrape *s = (struct scrape *)op;
	g_autoptr(GString) text = s->text;

	s->done(op->error == NULL ? text : NULL, s->arg);
}

void
schedule_metrics(void (*done)(const GString *text, void *arg), void *arg)
{
	static const struct op_type type = { THREAD_READER, metrics_run, .done = metrics_done };

	if (store_error() != NULL) {
		done(NULL, arg);
		return;
	}

	struct scrape *s = op_new(&type, sizeof *s, NULL);

	s->text = g_string_new(NULL);
	s->done = done;
	s->arg = arg;
	op_post(&s->op);
}
