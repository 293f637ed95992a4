/* smoke: real jobs and real kills, on a queue and workers that nobody else uses. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "ctl/base/interrupt.h"
#include "ctl/cmd/smoke_worker.h"
#include "ctl/common/call.h"
#include "ctl/ui/views.h"
#include "lib/os/proc.h"
#include "proto/doctor.h"
#include "proto/job.h"

#define PATIENCE (30 * SECOND)
/* An eviction takes twice the kill grace, whatever that is. */
#define RESCUE_PATIENCE (5 * MINUTE)
#define LOOK_INTERVAL 10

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
	int64_t id;  /* the job in hand */
	json_t *job; /* as it was last seen */
	struct proc tree[TREE_SIZE];
};

/* Takes args. */
static json_t *
ask(struct smoke *s, const char *method, json_t *args, GError **err)
{
	json_t *result = call_query(s->ctl, method, args, err);

	json_decref(args);
	return result;
}

static json_t *
ask_about_job(struct smoke *s, const char *method, GError **err)
{
	return ask(s, method, json_pack("{sI}", "id", (json_int_t)s->id), err);
}

/* Takes the job's own keys, and makes it the job in hand. */
static bool
submit(struct smoke *s, json_t *keys, GError **err)
{
	g_autoptr(json_t) spec = keys;

	json_object_update_missing_new(spec,
	    json_pack("{ss ss si si}", "name", "drover-smoke", "queue", s->queue, "timeout_ms",
		(int)RESCUE_PATIENCE, "backoff_delay_ms", 10));
	if (get_str(spec, "shell"))
		set_str(spec, "cwd", "/");

	g_autoptr(json_t) result = call_change(s->ctl, "submit", spec, err);
	if (!result)
		return false;
	s->id = get_int(result, "id", 0);
	json_array_append_new(s->ids, json_integer(s->id));
	return true;
}

/* Between two looks at a condition: fails if it is no use looking again. */
static bool
keep_waiting(struct smoke *s, int64_t deadline, const char *what, GError **err)
{
	if (interrupt_pending())
		return fail(err, ERR_TIMEOUT, "interrupted");
	if (steady_now() >= deadline) {
		g_autoptr(json_t) why = ask_about_job(s, "why", NULL);

		return fail(err, ERR_TIMEOUT, "gave up waiting for job %" PRId64 " to be %s: %s",
		    s->id, what, why ? get_str(why, "message") : "the supervisor cannot say why");
	}
	nap(LOOK_INTERVAL);
	return smoke_worker_check(&s->worker, err) && smoke_worker_check(&s->wedged, err);
}

static bool
look(struct smoke *s, GError **err)
{
	json_decref(s->job);
	s->job = ask_about_job(s, "get", err);
	return s->job != NULL;
}

static bool
await_state(struct smoke *s, const char *state, int64_t patience, GError **err)
{
	int64_t deadline = steady_now() + patience;

	while (look(s, err)) {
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

/* The job ends in this state, after attempts with exactly these outcomes. */
static bool
expect_end(struct smoke *s, const char *state, const char *outcomes, GError **err)
{
	g_autoptr(json_t) list = json_array();
	json_t *attempt;
	size_t i;

	if (!await_state(s, state, g_str_equal(state, "dead") ? RESCUE_PATIENCE : PATIENCE, err))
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
grow_tree(struct smoke *s, GError **err)
{
	int64_t deadline = steady_now() + PATIENCE;

	if (!submit(s, json_pack("{ss}", "shell", HANGING_TREE), err))
		return false;
	do {
		g_autoptr(json_t) logs = ask_about_job(s, "logs", err);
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

	g_autoptr(json_t) logs = ask_about_job(s, "logs", err);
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
	if (!grow_tree(s, err))
		return false;

	g_autoptr(json_t) result = ask_about_job(s, "cancel", err);
	return result && expect_tree_gone(s, err) && expect_end(s, "cancelled", "cancelled", err);
}

static bool
check_sigkill(struct smoke *s, GError **err)
{
	if (!grow_tree(s, err))
		return false;
	smoke_worker_end(&s->worker, SIGKILL);
	return start_worker(s, err) && expect_end(s, "completed", "stalled, succeeded", err) &&
	    expect_tree_gone(s, err);
}

static bool
check_wedge(struct smoke *s, GError **err)
{
	g_autoptr(json_t) spec = json_pack("{ss ss}", "task", "noop", "lock", s->queue);
	json_t *hasty = json_copy(spec);

	set_int(hasty, "timeout_ms", 100);
	smoke_worker_end(&s->worker, SIGTERM);
	if (!submit(s, hasty, err) || !smoke_worker_wedge(&s->wedged, s->ctl->dir, s->queue, err) ||
	    !await_state(s, "running", PATIENCE, err))
		return false;

	/* From here on it is meant to be thrown out, so its exit is no fault. */
	struct smoke_worker doomed = s->wedged;
	int64_t first = s->id;

	s->wedged.pid = 0;
	bool evicted = submit(s, json_incref(spec), err) && start_worker(s, err);
	int64_t next = s->id;

	s->id = first;
	evicted = evicted && expect_end(s, "dead", "evicted", err);
	s->wedged = doomed;
	smoke_worker_end(&s->wedged, SIGKILL);
	s->id = next;
	return evicted && expect_end(s, "completed", "succeeded", err);
}

static bool
tidy_up(struct smoke *s, GError **err)
{
	interrupt_acknowledge();
	smoke_worker_end(&s->wedged, SIGKILL);

	g_autoptr(json_t) cancelled = ask(
	    s, "cancel", json_pack("{ss si}", "queue", s->queue, "timeout_ms", (int)PATIENCE), err);
	smoke_worker_end(&s->worker, cancelled ? SIGTERM : SIGKILL);
	if (!cancelled || json_array_size(s->ids) == 0)
		return cancelled != NULL;

	g_autoptr(json_t) deleted = ask(s, "delete", json_pack("{sO}", "ids", s->ids), err);
	return deleted != NULL;
}

static const struct check {
	const char *name;
	bool (*run)(struct smoke *s, GError **err);
	const char *proves;
	const char *option; /* without which it is left out */
} checks[] = {
	{ "job", check_job, "a job ran, read its params, and its output was kept" },
	{ "retry", check_retry, "a job that failed was run again" },
	{ "cancel", check_cancel, "a cancelled job left no process" },
	{ "sigkill_rescue", check_sigkill, "a killed worker's job left no process and ran again",
	    "sigkill_rescue" },
	{ "wedge_rescue", check_wedge, "a wedged worker's job was evicted and the next ran",
	    "wedge_rescue" },
	{ "tidy", tidy_up, "these jobs and their workers are gone" },
};

static bool
run_check(struct smoke *s, const struct check *check, json_t *results)
{
	g_autoptr(GError) error = NULL;
	int64_t began = steady_now();
	bool ok = check->run(s, &error);
	json_t *result =
	    check_new(check->name, ok ? "ok" : "fail", ok ? check->proves : error->message);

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
	if (!call_connect(ctl, err))
		return false;

	g_autofree char *queue =
	    g_strdup_printf(SMOKE_QUEUE_PREFIX "%08x%08x", g_random_int(), g_random_int());
	g_autoptr(json_t) results = json_array();
	g_autoptr(json_t) ids = json_array();
	struct smoke s = { ctl, queue, .ids = ids };
	bool ok = true;

	interrupt_catch();
	for (const struct check *c = checks; c < checks + G_N_ELEMENTS(checks); c++) {
		if (c->run == tidy_up || (ok && (!c->option || get_bool(ctl->options, c->option))))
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
	.summary = "prove the installation with real jobs and real kills",
	.usage = "[--sigkill-rescue] [--wedge-rescue]",
	.details =
	    "It brings its own queue and workers, and deletes its jobs afterwards. Run it as "
	    "the supervisor's user or as root. --wedge-rescue takes over twice the kill grace.",
	.example = "droverctl smoke --sigkill-rescue --wedge-rescue",
	.options = FIELD_TABLES(smoke_fields),
	.run = run_smoke,
};
