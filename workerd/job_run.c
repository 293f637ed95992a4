#include "workerd/job_run.h"

struct job_run
job_run_parse(json_t *message)
{
	return (struct job_run){
		.message = json_incref(message),
		.id = get_int(message, "id", 0),
		.attempt = get_int(message, "attempt", 0),
		.timeout_ms = get_int(message, "timeout_ms", 0),
		.kill_grace_ms = get_int(message, "kill_grace_ms", 0),
		.url = get_str(message, "url"),
		.shell = get_str(message, "shell"),
		.task = get_str(message, "task"),
		.run_as = get_str(message, "run_as"),
		.argv = json_object_get(message, "argv"),
	};
}

void
job_run_clear(struct job_run *job)
{
	g_clear_pointer(&job->message, json_decref);
	job->url = job->shell = job->task = job->run_as = NULL;
	job->argv = NULL;
}
