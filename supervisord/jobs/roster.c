#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"

json_t *
roster_read(struct db *db)
{
	g_autoptr(local_host_t) local = local_host_ref();
	json_t *roster = db->shared ? db_rows(db, "nodes", ARGS(TEXT(local->node))) : json_array();
	json_t *host;
	size_t i;

	json_array_foreach (roster, i, host) {
		bool alive =
		    get_int(host, "expires_at", 0) > db->now && get_int(host, "pid", 0) != 0;
		json_t *workers = alive ? json_loads(get_str(host, "workers"), 0, NULL) : NULL;

		json_object_set_new(host, "workers", workers ? workers : json_array());
		json_object_del(host, "expires_at");
		set_bool(host, "alive", alive);
		set_bool(host, "this_host", false);
	}
	json_array_insert_new(roster, 0,
	    json_pack("{so ss si ss sI so sb sb}", "host", value_str(local->host), "node",
		local->node, "pid", getpid(), "version", PACKAGE_VERSION, "heartbeat_at",
		(json_int_t)db->now, "workers", json_deep_copy(local->workers), "alive", true,
		"this_host", true));
	return roster;
}

bool
lane_is_on(const struct lane *lane, const char *host)
{
	return *lane->host == '\0' || g_strcmp0(lane->host, host) == 0;
}

const char *
lane_task(const struct lane *lane)
{
	const char *colon = strchr(lane->need, ':');

	return colon ? colon + 1 : NULL;
}

static bool
takes_queue(const json_t *worker, const char *queue)
{
	const json_t *queues = json_object_get(worker, "queues");

	if (json_array_size(queues) == 0)
		return !g_str_has_prefix(queue, SMOKE_QUEUE_PREFIX);
	return list_has(queues, queue);
}

static bool
is_allowed(const json_t *worker, const struct lane *lane)
{
	return !g_str_has_prefix(lane->need, "shell") || get_bool(worker, "allow_shell_jobs");
}

static bool
is_able(const json_t *worker, const struct lane *lane)
{
	const json_t *kinds = json_object_get(worker, "kinds");
	const char *task = lane_task(lane);

	if (!task)
		return list_has(kinds, strcmp(lane->need, "http") == 0 ? "http" : "command");
	return (strcmp(task, "noop") == 0 && list_has(kinds, "noop")) ||
	    list_has(json_object_get(worker, "tasks"), task);
}

bool
worker_serves(const json_t *worker, const struct lane *lane)
{
	return takes_queue(worker, lane->queue) && is_allowed(worker, lane) &&
	    is_able(worker, lane);
}

enum service
workers_service(const json_t *workers, const struct lane *lane)
{
	enum service best = SERVICE_NO_WORKER;
	const json_t *worker;
	size_t i;

	json_array_foreach (workers, i, worker) {
		if (!takes_queue(worker, lane->queue))
			continue;
		if (!is_allowed(worker, lane))
			best = MIN(best, SERVICE_NO_SHELL);
		else if (is_able(worker, lane))
			return SERVICE_READY;
		else
			best = SERVICE_NO_TASK;
	}
	return best;
}

enum service
roster_service(const json_t *roster, const struct lane *lane)
{
	enum service best = SERVICE_NO_HOST;
	const json_t *host;
	size_t i;

	json_array_foreach (roster, i, host)
		if (get_bool(host, "alive") && lane_is_on(lane, get_str(host, "host"))) {
			enum service service =
			    workers_service(json_object_get(host, "workers"), lane);

			best = MIN(best, service);
		}
	return best;
}

static char *
explain(enum service service, const struct lane *lane, local_host_t *local, char **command)
{
	g_autofree char *dir = text_shell_word(local->dir), *queue = text_shell_word(lane->queue);
	const char *task = lane_task(lane);
	bool guarded = g_str_has_prefix(lane->need, "shell");

	if (service == SERVICE_NO_HOST) {
		*command = g_strdup_printf("%s hosts", local->ctl);
		return g_strdup_printf(
		    "no supervisor runs on host %s; start one there, and see it in", lane->host);
	}
	if (service == SERVICE_NO_TASK && task) {
		*command = g_strdup_printf("%s reload", local->ctl);
		return g_strdup_printf(
		    "no worker of queue %s knows the task %s; start one that does, or add "
		    "[task %s] to the configuration and run",
		    lane->queue, task, task);
	}
	if (service == SERVICE_NO_SHELL && !local->no_worker)
		*command = g_strdup_printf("%s restart --allow-shell-jobs", local->ctl);
	else
		*command = g_strdup_printf("drover-workerd --dir %s --queue %s%s", dir, queue,
		    guarded ? " --allow-shell-jobs" : "");
	if (service == SERVICE_NO_SHELL)
		return g_strdup_printf(
		    "no worker of queue %s allows shell jobs (programs, --shell, and a "
		    "task's --cwd or --env); allow them with",
		    lane->queue);
	return g_strdup_printf("no worker %s queue %s; start one with",
	    service == SERVICE_NO_TASK ? "that can run it serves" : "serves", lane->queue);
}

char *
service_explain(enum service service, const struct lane *lane, char **command)
{
	g_autoptr(local_host_t) local = local_host_ref();
	g_autofree char *fix = NULL, *cause = explain(service, lane, local, &fix);
	bool elsewhere = service != SERVICE_NO_HOST && !lane_is_on(lane, local->host);
	char *message = g_strdup_printf(
	    "%s%s%s: %s", cause, elsewhere ? ", on host " : "", elsewhere ? lane->host : "", fix);

	if (command)
		*command = g_steal_pointer(&fix);
	return message;
}
