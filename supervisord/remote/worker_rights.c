#include "supervisord/remote/worker_rights.h"

#include "lib/base/error.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/recovery.h"
#include "supervisord/dispatch/results.h"
#include "supervisord/jobs/run_as.h"
#include "supervisord/methods/methods.h"

static bool
check_tasks(const struct token *t, const json_t *tasks, GError **err)
{
	for (size_t i = 0; i < json_array_size(tasks); i++) {
		const char *task = json_string_value(json_array_get(tasks, i));

		if (!token_check_task(t, task, err))
			return false;
		if (task && !task_is_for_handler(local_host(), task))
			return fail(err, ERR_FORBIDDEN,
			    "the configuration file runs the task %s, so a remote worker may not",
			    task);
	}
	return true;
}

static bool
check_queues(const struct token *t, json_t *hello, GError **err)
{
	const json_t *queues = json_object_get(hello, "queues");

	for (size_t i = 0; i < json_array_size(queues); i++)
		if (!token_check_queue(t, json_string_value(json_array_get(queues, i)), err))
			return false;
	if (json_array_size(queues) > 0)
		return true;

	json_t *all = json_array();

	for (char **queue = t->queues; *queue; queue++)
		json_array_append_new(all, value_str(*queue));
	json_object_set_new(hello, "queues", all);
	return true;
}

bool
remote_hello_check(const struct token *t, json_t *hello, GError **err)
{
	if (!worker_hello_check(hello, err))
		return false;
	if (json_array_size(json_object_get(hello, "running")) > 0 && !recovery_has_run())
		return fail(
		    err, ERR_STORE_UNAVAILABLE, "the store has not been read yet; try again");
	if (json_array_size(json_object_get(hello, "kinds")) > 0 ||
	    get_bool(hello, "allow_shell_jobs"))
		return fail(err, ERR_FORBIDDEN,
		    "a remote worker runs only its own handlers; send neither kinds nor "
		    "allow_shell_jobs");
	return check_tasks(t, json_object_get(hello, "tasks"), err) && check_queues(t, hello, err);
}

bool
token_holds_attempt(const struct token *t, const json_t *args)
{
	struct attempt_id id = report_attempt_id(args);
	const struct attempt *a = attempt_find(id.job, id.number);

	return a && g_strcmp0(a->holder, t->user) == 0;
}
