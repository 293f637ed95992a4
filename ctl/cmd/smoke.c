/*
 * The smoke command.  It tests an installation by running real jobs and killing real workers.
 *
 * It uses a queue with a random name and workers of its own, so that it disturbs no other job.  The
 * checks run in order until one fails.  The last one, which removes the jobs and the workers,
 * always runs, even after Ctrl-C.
 */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "ctl/cmd/smoke_worker.h"
#include "ctl/common/ctl.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/check_view.h"
#include "ctl/ui/output.h"
#include "lib/os/proc.h"
#include "proto/doctor.h"
#include "proto/job.h"

#define WAIT_TIMEOUT (30 * SECOND)
/* An eviction takes twice the kill grace, which may be set to a long time. */
#define RESCUE_TIMEOUT (5 * MINUTE)
#define POLL_INTERVAL 10

/* On its first attempt: leaves an orphan, prints both pids, and hangs. */
#define HANGING_TREE \
	"[ $DROVER_ATTEMPT -gt 1 ] && exit 0; " \
	"echo $$ $(sleep 300 >/dev/null 2>&1 & echo $!); exec sleep 300"
#define TREE_SIZE 2

static const struct field smoke_fields[] = {
	{ "sigkill_rescue", FIELD_BOOL, NULL, "also kill a worker in the middle of a job" },
	{ "wedge_rescue", FIELD_BOOL, NULL, "also have a worker ignore its job's timeout" },
	{ 0 },
};

struct smoke {
	struct ctl *ctl;
	char *queue;
	struct smoke_worker worker, wedged;
	json_t *ids;
	int64_t id;  /* the job that is being checked */
	json_t *job; /* as it was last seen */
	struct proc tree[TREE_SIZE];
};

/* Sends a request, and frees args. */
static json_t *
query(struct smoke *s, const char *method, json_t *args, GError **err)
{
	json_t *result = client_query(&s->ctl->client, method, args, err);

	json_decref(args);
	return result;
}

static json_t *
query_job(struct smoke *s, const char *method, GError **err)
{
	return query(s, method, json_pack("{sI}", "id", (json_int_t)s->id), err);
}

/* Submits a job with these keys, which it frees, and makes it the job that is being checked. */
static bool
submit(struct smoke *s, json_t *keys, GError **err)
{
	g_autoptr(json_t) spec = keys;

	json_object_update_missing_new(spec,
	    json_pack("{ss ss si si}", "name", "drover-smoke", "queue", s->queue, "timeout_ms",
		(int)RESCUE_TIMEOUT, "backoff_delay_ms", 10));
	if (get_str(spec, "shell"))
		set_str(spec, "cwd", "/");

	g_autoptr(json_t) result = client_change(&s->ctl->client, "submit", spec, err);
	if (!result)
		return false;
	s->id = get_int(result, "id", 0);
	json_array_append_new(s->ids, json_integer(s->id));
	return true;
}

/* Sleeps between two polls.  Fails after Ctrl-C, at the deadline, or if a worker has exited. */
static bool
keep_waiting(struct smoke *s, int64_t deadline, const char *what, GError **err)
{
	if (interrupt_pending())
		return fail(err, ERR_TIMEOUT, "interrupted");
	if (steady_now() >= deadline) {
		g_autoptr(json_t) why = query_job(s, "why", NULL);

		return fail(err, ERR_TIMEOUT, "gave up waiting for job %" PRId64 " to be %s: %s",
		    s->id, what, why ? get_str(why, "message") : "the supervisor cannot say why");
	}
	sleep_unless_interrupted(POLL_INTERVAL);
	return smoke_worker_check(&s->worker, err) && smoke_worker_check(&s->wedged, err);
}

static bool
fetch_job(struct smoke *s, GError **err)
{
	json_decref(s->job);
	s->job = query_job(s, "get", err);
	return s->job != NULL;
}

static bool
await_state(struct smoke *s, const char *state, int64_t timeout, GError **err)
{
	int64_t deadline = steady_now() + timeout;

	while (fetch_job(s, err)) {
		const char *now = get_str(s->job, "state"), *error = get_str(s->job, "error");

		if (g_strcmp0(now, state) == 0)
			return true;
		if (text_index(job_state_names, now) >= JOB_COMPLETED)
			return fail(err, ERR_INTERNAL, "job %" PRId64 " is %s and should be %s: %s",
			    s->id, now, state, error ? error : "no error");
		if (!keep_waiting(s, deadline, state, err))
			break;
	}
	return false;
}

/* Waits for the job to end in this state, and checks the outcomes of its attempts. */
static bool
expect_end(struct smoke *s, const char *state, const char *outcomes, GError **err)
{
	g_autoptr(json_t) list = json_array();
	json_t *attempt;
	size_t i;

	if (!await_state(s, state, g_str_equal(state, "dead") ? RESCUE_TIMEOUT : WAIT_TIMEOUT, err))
		return false;
	json_array_foreach (json_object_get(s->job, "attempts"), i, attempt)
		json_array_append(list, json_object_get(attempt, "outcome"));

	g_autofree char *seen = join_strings(list, ", ");
	return g_str_equal(seen, outcomes) ||
	    fail(err, ERR_INTERNAL, "job %" PRId64 "'s attempts ended \"%s\", not \"%s\"", s->id,
		seen, outcomes);
}

static bool
start_worker(struct smoke *s, GError **err)
{
	return s->worker.pid || smoke_worker_start(&s->worker, s->ctl->dir, s->queue, err);
}

/* Submits HANGING_TREE, and waits until its processes are known. */
static bool
start_hanging_tree(struct smoke *s, GError **err)
{
	int64_t deadline = steady_now() + WAIT_TIMEOUT;

	if (!submit(s, json_pack("{ss}", "shell", HANGING_TREE), err))
		return false;
	do {
		g_autoptr(json_t) logs = query_job(s, "logs", err);
		const char *text = get_str(logs, "stdout");
		char *at = (char *)text;

		if (!logs)
			return false;
		if (!text || !strchr(text, '\n'))
			continue;
		for (int i = 0; i < TREE_SIZE; i++) {
			if (!proc_read((pid_t)strtol(at, &at, 10), &s->tree[i]))
				return fail(err, ERR_INTERNAL,
				    "job %" PRId64 "'s processes are not in /proc", s->id);
		}
		return true;
	} while (keep_waiting(s, deadline, "running", err));
	return false;
}

static bool
expect_tree_gone(const struct smoke *s, GError **err)
{
	for (int i = 0; i < TREE_SIZE; i++) {
		struct proc now;

		if (proc_read(s->tree[i].pid, &now) && now.start == s->tree[i].start && !now.dead)
			return fail(err, ERR_INTERNAL,
			    "process %d outlived its attempt of job %" PRId64, (int)now.pid, s->id);
	}
	return true;
}

static bool
check_job(struct smoke *s, GError **err)
{
	if (!start_worker(s, err) ||
	    !submit(s, json_pack("{ss ss}", "shell", "cat", "params", s->queue), err) ||
	    !expect_end(s, "completed", "succeeded", err))
		return false;

	g_autoptr(json_t) logs = query_job(s, "logs", err);
	const char *text = get_str(logs, "stdout");

	return logs &&
	    ((text && strstr(text, s->queue)) ||
		fail(err, ERR_INTERNAL, "job %" PRId64 "'s params or its output were lost", s->id));
}

static bool
check_retry(struct smoke *s, GError **err)
{
	return submit(s, json_pack("{ss}", "shell", "[ $DROVER_ATTEMPT -gt 1 ]"), err) &&
	    expect_end(s, "completed", "failed, succeeded", err);
}

static bool
check_cancel(struct smoke *s, GError **err)
{
	if (!start_hanging_tree(s, err))
		return false;

	g_autoptr(json_t) result = query_job(s, "cancel", err);
	return result && expect_tree_gone(s, err) && expect_end(s, "cancelled", "cancelled", err);
}

static bool
check_sigkill(struct smoke *s, GError **err)
{
	if (!start_hanging_tree(s, err))
		return false;
	smoke_worker_stop(&s->worker, SIGKILL);
	return start_worker(s, err) && expect_end(s, "completed", "stalled, succeeded", err) &&
	    expect_tree_gone(s, err);
}

/*
 * Gives a job to a worker that ignores timeouts.  The supervisor must evict the job and release its
 * lock, so that a second job with the same lock can run.
 */
static bool
check_wedge(struct smoke *s, GError **err)
{
	g_autoptr(json_t) spec = json_pack("{ss ss}", "task", "noop", "lock", s->queue);
	json_t *with_timeout = json_copy(spec);

	set_int(with_timeout, "timeout_ms", 100);
	smoke_worker_stop(&s->worker, SIGTERM);
	if (!submit(s, with_timeout, err) ||
	    !smoke_worker_start_wedged(&s->wedged, s->ctl->dir, s->queue, err) ||
	    !await_state(s, "running", WAIT_TIMEOUT, err))
		return false;

	/* The supervisor should now evict it.  Hide it from keep_waiting(), so that it may exit. */
	struct smoke_worker wedged = s->wedged;
	int64_t first = s->id;

	s->wedged.pid = 0;
	bool evicted = submit(s, json_incref(spec), err) && start_worker(s, err);
	int64_t next = s->id;

	s->id = first;
	evicted = evicted && expect_end(s, "dead", "evicted", err);
	s->wedged = wedged;
	smoke_worker_stop(&s->wedged, SIGKILL);
	s->id = next;
	return evicted && expect_end(s, "completed", "succeeded", err);
}

static bool
clean_up(struct smoke *s, GError **err)
{
	interrupt_acknowledge();
	smoke_worker_stop(&s->wedged, SIGKILL);

	g_autoptr(json_t) cancelled = query(s, "cancel",
	    json_pack("{ss si}", "queue", s->queue, "timeout_ms", (int)WAIT_TIMEOUT), err);
	smoke_worker_stop(&s->worker, cancelled ? SIGTERM : SIGKILL);
	if (!cancelled || json_array_size(s->ids) == 0)
		return cancelled != NULL;

	g_autoptr(json_t) deleted = query(s, "delete", json_pack("{sO}", "ids", s->ids), err);
	return deleted != NULL;
}

static const struct check {
	const char *name;
	bool (*run)(struct smoke *s, GError **err);
	const char *ok_message;
	const char *option; /* the option that enables it, or NULL if it always runs */
} checks[] = {
	{ "job", check_job, "a job ran, read its params, and its output was kept" },
	{ "retry", check_retry, "a job that failed was run again" },
	{ "cancel", check_cancel, "a cancelled job left no process" },
	{ "sigkill_rescue", check_sigkill, "a killed worker's job left no process and ran again",
	    "sigkill_rescue" },
	{ "wedge_rescue", check_wedge, "a wedged worker's job was evicted and the next ran",
	    "wedge_rescue" },
	{ "tidy", clean_up, "these jobs and their workers are gone" },
};

static bool
run_check(struct smoke *s, const struct check *check, json_t *results)
{
	g_autoptr(GError) error = NULL;
	int64_t began = steady_now();
	bool ok = check->run(s, &error);
	json_t *result =
	    check_new(check->name, ok ? "ok" : "fail", ok ? check->ok_message : error->message);

	set_int(result, "duration_ms", steady_now() - began);
	json_array_append_new(results, result);
	if (!s->ctl->json) {
		check_print(result);
		fflush(stdout);
	}
	return ok;
}

static bool
run_smoke(struct ctl *ctl, GError **err)
{
	if (!client_connect(&ctl->client, err))
		return false;

	g_autofree char *queue =
	    g_strdup_printf(SMOKE_QUEUE_PREFIX "%08x%08x", g_random_int(), g_random_int());
	g_autoptr(json_t) results = json_array();
	g_autoptr(json_t) ids = json_array();
	struct smoke s = { ctl, queue, .ids = ids };
	bool ok = true;

	interrupt_catch();
	for (const struct check *c = checks; c < checks + G_N_ELEMENTS(checks); c++) {
		if (c->run == clean_up || (ok && (!c->option || get_bool(ctl->options, c->option))))
			ok = run_check(&s, c, results) && ok;
	}
	json_decref(s.job);
	ctl->status = !ok;
	if (ctl->json) {
		g_autoptr(json_t) report = json_pack("{sb sO}", "ok", ok, "checks", results);

		print_json(report);
	}
	return true;
}

const struct command cmd_smoke = {
	.name = "smoke",
	.group = GROUP_DIAGNOSIS,
	.summary = "test the installation with real jobs and real kills",
	.usage = "[--sigkill-rescue] [--wedge-rescue]",
	.details =
	    "It brings its own queue and workers, and deletes its jobs afterwards. Run it as "
	    "the supervisor's user or as root. --wedge-rescue takes over twice the kill grace.",
	.example = "droverctl smoke --sigkill-rescue --wedge-rescue",
	.options = FIELD_TABLES(smoke_fields),
	.run = run_smoke,
};
