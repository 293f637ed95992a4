#include <inttypes.h>

#include "lib/base/clock.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/prometheus.h"
#include "supervisord/control/connection.h"
#include "supervisord/cron/cron.h"
#include "supervisord/diagnosis/metrics.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/pool/pools.h"
#include "supervisord/supervisor.h"

static void
single(GString *out, const char *name, const char *type, const char *help, int64_t value)
{
	metric_heading(out, name, type, help);
	g_string_append_printf(out, "drover_%s %" PRId64 "\n", name, value);
}

static void
pool_counter(GString *out, json_t *counts, const char *key, const char *help)
{
	g_autofree char *name = g_strconcat("worker_", key, "_total", NULL);
	const char *pool;
	json_t *count;

	metric_heading(out, name, "counter", help);
	json_object_foreach (counts, pool, count) {
		metric_begin(out, name, "pool", pool);
		g_string_append_printf(out, "} %" PRId64 "\n", get_int(count, key, 0));
	}
}

static void
pool_states(GString *out, json_t *counts)
{
	static const char *const states[] = { "starting", "running", "draining", "backoff", NULL };
	g_autoptr(json_t) workers = pools_status();
	const char *pool;
	json_t *count, *w;
	size_t i;

	metric_heading(out, "pool_workers", "gauge", "Supervised workers on this host, by state.");
	json_object_foreach (counts, pool, count) {
		for (const char *const *state = states; *state; state++) {
			int n = 0;

			json_array_foreach (workers, i, w)
				n += str_is(w, "pool", pool) && str_is(w, "state", *state);
			metric_begin(out, "pool_workers", "pool", pool);
			g_string_append_printf(out, ",state=\"%s\"} %d\n", *state, n);
		}
	}
}

static void
supervisor_metrics(GString *out)
{
	g_autoptr(json_t) counts = pools_counts();

	single(out, "start_time_seconds", "gauge", "When this supervisor started.",
	    supervisor.started_at / SECOND);
	single(out, "clients", "gauge", "Connections to the socket, workers included.",
	    connection_count());
	single(out, "audit_lost_lines_total", "counter", "Audit lines that could not be written.",
	    audit_lost());
	pool_states(out, counts);
	pool_counter(out, counts, "restarts", "Workers started in the place of another.");
	pool_counter(out, counts, "crashes", "Workers that crashed or could not be started.");
}

/* Each part adds its text in turn. */
typedef void source_fn(void (*done)(const GString *text, void *arg), void *arg);

static source_fn *const sources[] = { queue_metrics, cron_metrics, NULL };

struct scrape {
	GString *text;
	source_fn *const *next;
	void (*done)(const GString *text, void *arg);
	void *arg;
};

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
control_metrics(struct request *req)
{
	metrics_scrape(answer_socket, req);
}
