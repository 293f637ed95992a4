#include <unistd.h>

#include "supervisord/pool/process.h"

GPtrArray *processes;

struct process *
process_new(pid_t pid, int64_t start)
{
	struct process *p = g_new(struct process, 1);

	*p = (struct process){ .pid = pid, .start = start, .pidfd = -1 };
	g_ptr_array_add(processes, p);
	return p;
}

static void
process_free(void *arg)
{
	struct process *p = arg;

	event_free(p->timer);
	kill_loop_free(p->orphan_killer);
	if (p->exit_event)
		event_free(p->exit_event);
	if (p->pidfd >= 0)
		close(p->pidfd);
	g_free(p->pool);
	g_free(p->user);
	g_free(p->marker);
	g_free(p->why_killed);
	g_free(p);
}

void
process_remove(struct process *p)
{
	g_ptr_array_remove(processes, p);
}

void
processes_init(void)
{
	processes = g_ptr_array_new_with_free_func(process_free);
}

void
processes_free(void)
{
	g_clear_pointer(&processes, g_ptr_array_unref);
}
