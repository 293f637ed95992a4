#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/envfile.h"
#include "lib/os/spawn.h"
#include "proto/settings.h"
#include "supervisord/base/environment.h"
#include "supervisord/base/state.h"
#include "supervisord/pool/launch.h"
#include "supervisord/pool/monitor.h"

#define ADD(argv, word) g_ptr_array_add(argv, g_strdup(word))

static void
add_workerd_command(GPtrArray *argv, const char *workerd, const struct pool_config *pool)
{
	ADD(argv, workerd);
	ADD(argv, "--dir");
	ADD(argv, supervisor.dir);
	ADD(argv, "--concurrency");
	g_ptr_array_add(argv, g_strdup_printf("%d", pool->concurrency));
	for (char **queue = pool->queues; *queue; queue++) {
		ADD(argv, "--queue");
		ADD(argv, *queue);
	}
	if (pool->allow_shell_jobs)
		ADD(argv, "--allow-shell-jobs");
	ADD(argv, "--supervised");
}

/*
 * A command with no shell syntax is run directly.  A shell in between would hide its pid, and the
 * reason if it cannot start.
 */
static void
add_own_command(GPtrArray *argv, const char *command, char **env)
{
	g_auto(GStrv) words = NULL;
	g_autofree char *program = NULL;
	bool plain = !strpbrk(command, ";&|<>()$`*?[]{}~#!") &&
	    g_shell_parse_argv(command, NULL, &words, NULL) && !strchr(words[0], '=');

	if (plain && strchr(words[0], '/'))
		program = g_strdup(words[0]);
	else if (plain && g_strcmp0(g_environ_getenv(env, "PATH"), g_getenv("PATH")) == 0)
		program = g_find_program_in_path(words[0]);
	if (!program) {
		ADD(argv, "/bin/sh");
		ADD(argv, "-c");
		ADD(argv, command);
		return;
	}
	ADD(argv, program);
	for (char **word = words + 1; *word; word++)
		ADD(argv, *word);
}

/* A pool's own command gets as variables what drover-workerd gets as flags. */
static void
pass_setting(json_t *vars, const char *key, const char *text)
{
	g_autofree char *name = setting_variable(field_by_key(FIELD_TABLES(pool_settings), key));

	if (*text)
		set_str(vars, name, text);
}

static char **
environment(const struct pool_config *pool, const char *marker, GError **err)
{
	g_autoptr(json_t) vars = json_object();
	const char *file = pool->env_file, *name;
	json_t *value;

	if (file && !envfile_read(file, vars, err))
		return NULL;
	set_str(vars, "DROVER_DIR", supervisor.dir);
	set_str(vars, WORKER_MARKER, marker);
	if (pool->command) {
		g_autofree char *concurrency = g_strdup_printf("%d", pool->concurrency);
		g_autofree char *queues = g_strjoinv(",", pool->queues);

		pass_setting(vars, "concurrency", concurrency);
		pass_setting(vars, "queue", queues);
		pass_setting(vars, "allow_shell_jobs", pool->allow_shell_jobs ? "yes" : "no");
	}

	char **env = environment_for_children();

	json_object_foreach (vars, name, value)
		env = g_environ_setenv(env, name, json_string_value(value), true);
	return env;
}

struct process *
launch_worker(const char *workerd, const struct pool_config *pool, GError **err)
{
	g_autofree char *marker = g_uuid_string_random();
	g_auto(GStrv) env = environment(pool, marker, err);
	g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
	const char *command = pool->command, *cwd = pool->cwd;
	struct proc child = { .start = steady_now() };

	if (!env)
		return NULL;
	if (command)
		add_own_command(argv, command, env);
	else
		add_workerd_command(argv, workerd, pool);
	g_ptr_array_add(argv, NULL);
	if (command && !cwd && access(g_get_home_dir(), X_OK) == 0)
		cwd = g_get_home_dir();

	pid_t pid = spawn(&(struct spawn){ (char **)argv->pdata, env, cwd,
			      .nice = pool->has_nice ? &pool->nice : NULL },
	    err);

	if (pid < 0)
		return NULL;
	proc_read(pid, &child);

	struct process *p = process_new(pid, child.start);

	p->is_child = true;
	p->own_command = command;
	p->pool = g_strdup(pool->name);
	p->marker = g_steal_pointer(&marker);
	p->liveness.timeout = pool->heartbeat_timeout;
	p->max_rss = pool->max_rss;
	monitor_start(p);
	return p;
}

bool
launch_settings_differ(const struct pool_config *a, const struct pool_config *b)
{
	return g_strcmp0(a->command, b->command) != 0 || g_strcmp0(a->cwd, b->cwd) != 0 ||
	    g_strcmp0(a->env_file, b->env_file) != 0 || a->concurrency != b->concurrency ||
	    !g_strv_equal((const char *const *)a->queues, (const char *const *)b->queues) ||
	    a->allow_shell_jobs != b->allow_shell_jobs || a->has_nice != b->has_nice ||
	    a->nice != b->nice || !a->heartbeat_timeout != !b->heartbeat_timeout;
}
