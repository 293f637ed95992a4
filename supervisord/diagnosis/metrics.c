#include "supervisord/diagnosis/metrics.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/progress.h"
#include "supervisord/base/prometheus.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/diagnosis/service_metrics.h"
#include "supervisord/pool/report.h"

static void
unlabelled_metric(GString *out, const char *name, const char *type, const char *help, int64_t value)
{
	metric_heading(out, name, type, help);
	g_string_append_printf(out, "drover_%s %" PRId64 "\n", name, value);
}

static void
pool_states(GString *out, const struct pool_report *pools, size_t n)
{
	metric_heading(out, "pool_workers", "gauge", "Supervised workers on this host, by state.");
	for (size_t i = 0; i < n; i++) {
		for (int state = 0; state < WORKER_STATES; state++) {
			metric_begin(out, "pool_workers", "pool", pools[i].name);
			g_string_append_printf(out, ",state=\"%s\"} %d\n",
			    worker_state_names[state], pools[i].workers[state]);
		}
	}
}

static void
pool_sample(GString *out, const char *name, const char *pool, int64_t value)
{
	metric_begin(out, name, "pool", pool);
	g_string_append_printf(out, "} %" PRId64 "\n", value);
}

static void
pool_counters(GString *out, const struct pool_report *pools, size_t n)
{
	metric_heading(
	    out, "worker_restarts_total", "counter", "Workers started in the place of another.");
	for (size_t i = 0; i < n; i++)
		pool_sample(out, "worker_restarts_total", pools[i].name, pools[i].restarts);
	metric_heading(out, "worker_crashes_total", "counter",
	    "Workers that crashed or could not be started.");
	for (size_t i = 0; i < n; i++)
		pool_sample(out, "worker_crashes_total", pools[i].name, pools[i].crashes);
}

static void
stuck_metrics(GString *out)
{
	g_autoptr(GArray) stuck = progress_stuck();

	unlabelled_metric(
	    out, "stuck", "gauge", "How many kinds of work keep failing.", stuck->len);
	metric_heading(out, "stuck_info", "gauge", "Each of those, with its last error.");
	for (guint i = 0; i < stuck->len; i++) {
		const struct stuck *s = &g_array_index(stuck, struct stuck, i);

		metric_begin(out, "stuck_info", "activity", s->activity);
		metric_add_label(out, "error", s->error);
		g_string_append(out, "} 1\n");
	}
}

static void
supervisor_metrics(GString *out)
{
	g_autoptr(GArray) reports = pools_report();
	const struct pool_report *pools = (void *)reports->data;

	unlabelled_metric(out, "start_time_seconds", "gauge", "When this supervisor started.",
	    supervisor.started_at / SECOND);
	unlabelled_metric(out, "clients", "gauge", "Connections to the socket, workers included.",
	    supervisor.clients);
	unlabelled_metric(out, "audit_lost_lines_total", "counter",
	    "Audit lines that could not be written.", audit_lost());
	stuck_metrics(out);
	pool_states(out, pools, reports->len);
	pool_counters(out, pools, reports->len);
	service_metrics(out);
}

/* Each part adds its text in turn. */
typedef void source_fn(void (*done)(const GString *text, void *arg), void *arg);

static source_fn *const sources[] = { queue_metrics, schedule_metrics, NULL };

struct scrape {
	GString *text;
	source_fn *const *next;
	void (*done)(const GString *text, void *arg);
	void *arg;
};

/* Appends one source's text and asks the next.  Once the loop has ended, no source is asked. */
static void
collect(const GString *text, void *arg)
{
	struct scrape *s = arg;

	if (text)
		g_string_append_len(s->text, text->str, (gssize)text->len);
	if (*s->next && supervisor.phase != PHASE_CLOSED) {
		(*s->next++)(collect, s);
		return;
	}
	supervisor_metrics(s->text);
	s->done(s->text, s->arg);
	g_string_free(s->text, true);
	g_free(s);
}

void
metrics_scrape(void (*done)(const GString *text, void *arg), void *arg)
{
	ASSERT_LOOP_THREAD();

	struct scrape *s = g_new(struct scrape, 1);

	*s = (struct scrape){ g_string_new(NULL), sources, done, arg };
	collect(NULL, s);
}

static void
answer_socket(const GString *text, void *arg)
{
	struct request *req = arg;

	req->answer(req, json_pack("{so}", "text", value_bytes(text->str, text->len)), NULL);
}

void
method_metrics(struct request *req)
{
	metrics_scrape(answer_socket, req);
}
