#include "supervisord/jobs/coverage.h"

#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "supervisord/base/state.h"
#include "supervisord/config/schedule.h"

enum coverage
workers_coverage(const GPtrArray *workers, const struct lane *lane)
{
	struct need need = need_of_lane(lane);
	enum coverage best = COVERAGE_NO_WORKER;

	for (guint i = 0; i < workers->len; i++) {
		const struct worker_info *w = workers->pdata[i];

		if (!worker_takes_queue(w, lane->queue))
			continue;
		if (!worker_is_allowed(w, &need))
			best = MIN(best, COVERAGE_NO_SHELL);
		else if (worker_is_able(w, &need))
			return COVERAGE_OK;
		else
			best = COVERAGE_NO_TASK;
	}
	return best;
}

enum coverage
roster_coverage(const struct roster *roster, const struct lane *lane)
{
	enum coverage best = COVERAGE_NO_HOST;

	FOR_EACH_HOST (host, roster) {
		if (host->alive && lane_is_on(lane, host->name)) {
			enum coverage coverage = workers_coverage(host->workers, lane);

			best = MIN(best, coverage);
		}
	}
	return best;
}

static const struct worker_info *
find_crashing_pool(local_host_t *local, const struct lane *lane)
{
	for (guint i = 0; lane_is_on(lane, local->host) && i < local->crashing->len; i++)
		if (worker_takes_queue(local->crashing->pdata[i], lane->queue))
			return local->crashing->pdata[i];
	return NULL;
}

char *
coverage_explain_crashes(const struct lane *lane, char **command)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const struct worker_info *pool = find_crashing_pool(local, lane);

	if (!pool)
		return NULL;

	g_autofree char *path = g_build_filename(local->dir, LOG_FILE, NULL);
	g_autofree char *log = text_shell_word(path);
	g_autofree char *fix = supervisor.detached ? g_strconcat("tail ", log, NULL) :
						     g_strconcat(local->ctl, " status", NULL);
	char *message =
	    g_strdup_printf("no worker that is up can run it, and pool %s, which serves "
			    "queue %s, keeps crashing (%s); %s: %s",
		pool->pool, lane->queue, pool->last_error,
		supervisor.detached ? "to see its output" :
				      "its output is in the supervisor's; see also",
		fix);

	if (command)
		*command = g_steal_pointer(&fix);
	return message;
}

/* Neither a new [task] nor allowing shell jobs changes anything for a worker with only handlers. */
static bool
runs_commands(local_host_t *local, const char *queue, bool in_pool)
{
	for (guint i = 0; i < local->workers->len; i++) {
		const struct worker_info *w = local->workers->pdata[i];

		if ((w->pool || !in_pool) && (w->kinds & KIND_COMMAND) &&
		    worker_takes_queue(w, queue))
			return true;
	}
	return false;
}

/* Returns words that lead up to a command, and sets *command to that command. */
static char *
describe_cause(enum coverage coverage, const struct lane *lane, local_host_t *local, char **command)
{
	g_autofree char *dir = text_shell_word(local->dir), *queue = text_shell_word(lane->queue);
	struct need need = need_of_lane(lane);

	if (coverage == COVERAGE_NO_HOST) {
		*command = g_strdup_printf("%s hosts", local->ctl);
		return g_strdup_printf(
		    "no supervisor runs on host %s; start one there, and see it in", lane->host);
	}
	if (coverage == COVERAGE_NO_TASK && need.new_worker && !need.task) {
		*command = g_strdup_printf("%s restart", local->ctl);
		return g_strdup_printf("it has an option that the workers of queue %s are too old "
				       "for; upgrade those that you start yourself, or run",
		    lane->queue);
	}
	if (coverage == COVERAGE_NO_TASK && need.task &&
	    g_str_has_prefix(need.task, SCHEDULE_TASK_PREFIX)) {
		*command = g_strdup_printf("%s hosts", local->ctl);
		return g_strdup_printf("its command is in [schedule %s], and no host with that "
				       "section serves queue %s; "
				       "cancel it if the schedule is gone, or else see",
		    need.task + strlen(SCHEDULE_TASK_PREFIX), lane->queue);
	}
	if (coverage == COVERAGE_NO_TASK && need.task && need.shell_jobs) {
		*command = g_strdup_printf("%s reload", local->ctl);
		return g_strdup_printf(
		    "it sets an environment or a directory, and no worker of queue %s that allows "
		    "that knows the task %s; for a handler, submit it with params instead, or else "
		    "give [task %s] a command and run",
		    lane->queue, need.task, need.task);
	}
	if (coverage == COVERAGE_NO_TASK && need.task && json_object_get(local->tasks, need.task) &&
	    !task_kind(json_object_get(local->tasks, need.task))) {
		*command = g_strdup_printf("%s hosts", local->ctl);
		return g_strdup_printf("[task %s] has no command or url, and no worker of queue %s "
				       "has a handler for it; "
				       "add one of those, or start that worker and see it in",
		    need.task, lane->queue);
	}
	if (coverage == COVERAGE_NO_TASK && need.task && strpbrk(need.task, " /|;")) {
		g_autofree char *word = text_shell_word(need.task);

		*command = g_strdup_printf("%s submit --shell %s", local->ctl, word);
		return g_strdup_printf(
		    "no worker of queue %s knows the task %s, and the job waits for "
		    "one; if that is a command, cancel the job and use",
		    lane->queue, word);
	}
	if (coverage == COVERAGE_NO_TASK && need.task && runs_commands(local, lane->queue, false)) {
		*command = g_strdup_printf("%s reload", local->ctl);
		return g_strdup_printf(
		    "no worker of queue %s knows the task %s; start one that does, or add "
		    "[task %s] to the configuration and run",
		    lane->queue, need.task, need.task);
	}
	/* The built-in task is known to drover-workerd, which is advised below. */
	if (coverage == COVERAGE_NO_TASK && need.task && strcmp(need.task, "noop") != 0) {
		*command = g_strdup_printf("%s hosts", local->ctl);
		return g_strdup_printf(
		    "no worker of queue %s knows the task %s; start one that does, and see it in",
		    lane->queue, need.task);
	}
	if (coverage == COVERAGE_NO_SHELL && runs_commands(local, lane->queue, true))
		*command = g_strdup_printf("%s restart --allow-shell-jobs", local->ctl);
	else
		*command = g_strdup_printf("drover-workerd --dir %s --queue %s%s", dir, queue,
		    need.shell_jobs ? " --allow-shell-jobs" : "");
	if (coverage == COVERAGE_NO_SHELL)
		return g_strdup_printf(
		    "no worker of queue %s allows shell jobs (programs, --shell, and a "
		    "task's --cwd or --env); allow them with",
		    lane->queue);
	return g_strdup_printf("no worker %s queue %s; start one with",
	    coverage == COVERAGE_NO_TASK ? "that can run it serves" : "serves", lane->queue);
}

char *
coverage_explain(enum coverage coverage, const struct lane *lane, char **command)
{
	char *crashes = coverage == COVERAGE_NO_TASK || coverage == COVERAGE_NO_WORKER ?
	    coverage_explain_crashes(lane, command) :
	    NULL;

	if (crashes)
		return crashes;

	g_autoptr(local_host_t) local = local_host_ref();
	g_autofree char *fix = NULL, *cause = describe_cause(coverage, lane, local, &fix);
	bool elsewhere = coverage != COVERAGE_NO_HOST && !lane_is_on(lane, local->host);
	char *message = g_strdup_printf(
	    "%s%s%s: %s", cause, elsewhere ? ", on host " : "", elsewhere ? lane->host : "", fix);

	if (command)
		*command = g_steal_pointer(&fix);
	return message;
}
