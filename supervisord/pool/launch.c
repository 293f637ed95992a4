#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/envfile.h"
#include "lib/base/error.h"
#include "lib/os/spawn.h"
#include "proto/files/dir.h"
#include "proto/launch.h"
#include "proto/settings.h"
#include "supervisord/base/blocking.h"
#include "supervisord/base/environment.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/pool/launch.h"
#include "supervisord/pool/log_writer.h"
#include "supervisord/pool/monitor.h"

#define ADD(argv, word) g_ptr_array_add(argv, g_strdup(word))

#define PREPARE_TIME_LIMIT (5 * SECOND)

struct launch {
	char *command, *env_file;
	json_t *variables; /* those that we set, which win over the file's */

	/* The other thread completes these. */
	GPtrArray *argv;
	char **env;
	char *cwd;
	GError *error;
	_Atomic(const char *) step; /* what it is at */

	/* For the loop. */
	void (*ready)(void *arg); /* NULL if it was cancelled */
	void *arg;
	const GError *unfinished;
};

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

static json_t *
own_variables(const struct pool_config *pool)
{
	json_t *vars = json_object();
	g_autofree char *marker = g_uuid_string_random();

	set_str(vars, "DROVER_DIR", supervisor.dir);
	set_str(vars, WORKER_MARKER, marker);
	if (pool->command) {
		g_autofree char *concurrency = g_strdup_printf("%d", pool->concurrency);
		g_autofree char *queues = g_strjoinv(",", pool->queues);

		pass_setting(vars, "concurrency", concurrency);
		pass_setting(vars, "queue", queues);
		pass_setting(vars, "allow_shell_jobs", pool->allow_shell_jobs ? "yes" : "no");
	}
	return vars;
}

static bool
complete_environment(struct launch *l)
{
	g_autoptr(json_t) vars = json_object();
	const char *name;
	json_t *value;

	if (l->env_file && !envfile_read(l->env_file, vars, &l->error))
		return false;
	json_object_update(vars, l->variables);
	json_object_foreach (vars, name, value)
		l->env = g_environ_setenv(l->env, name, json_string_value(value), true);
	return true;
}

/* spawn() waits for the child's chdir and exec, so their paths are tried here first. */
static void
prepare(void *arg)
{
	struct launch *l = arg;

	l->step = "reading its env_file";
	if (!complete_environment(l))
		return;
	l->step = "looking for its cwd";
	if (l->cwd)
		(void)!access(l->cwd, X_OK);
	else if (l->command && access(g_get_home_dir(), X_OK) == 0)
		l->cwd = g_strdup(g_get_home_dir());
	l->step = "looking for its program";
	if (l->command)
		add_own_command(l->argv, l->command, l->env);

	g_autofree char *program = g_canonicalize_filename(l->argv->pdata[0], l->cwd);

	(void)!access(program, X_OK);
	g_ptr_array_add(l->argv, NULL);
}

static void
on_prepared(void *arg, const GError *error)
{
	struct launch *l = arg;

	l->unfinished = error;
	if (l->ready)
		l->ready(l->arg);
}

static void
launch_free(void *arg)
{
	struct launch *l = arg;

	g_free(l->command);
	g_free(l->env_file);
	json_decref(l->variables);
	g_ptr_array_unref(l->argv);
	g_strfreev(l->env);
	g_free(l->cwd);
	g_clear_error(&l->error);
	g_free(l);
}

/* The rest of the pool's section is left to the launcher, which reads the file itself. */
static void
use_stand_in(struct launch *l, const struct pool_config *pool)
{
	g_autofree char *folder = dir_of_programs();

	g_clear_pointer(&l->command, g_free);
	g_clear_pointer(&l->env_file, g_free);
	g_clear_pointer(&l->cwd, g_free);
	g_ptr_array_add(l->argv, g_build_filename(folder, LAUNCHER_NAME, NULL));
	ADD(l->argv, "--pool");
	ADD(l->argv, supervisor.dir);
	ADD(l->argv, pool->name);
	g_ptr_array_add(l->argv, g_strdup_printf("%d", pool->concurrency));
}

struct launch *
launch_prepare(
    const char *workerd, const struct pool_config *pool, void (*ready)(void *arg), void *arg)
{
	static const struct blocking_type prepare_call = { prepare, on_prepared, launch_free };
	struct launch *l = g_new(struct launch, 1);
	g_autofree char *key = g_strdup_printf("%s\n%s\n%s", pool->env_file ? pool->env_file : "",
	    pool->cwd ? pool->cwd : "", pool->command ? pool->command : "");

	*l = (struct launch){
		.command = g_strdup(pool->command),
		.env_file = g_strdup(pool->env_file),
		.variables = own_variables(pool),
		.argv = g_ptr_array_new_with_free_func(g_free),
		.env = environment_for_children(),
		.cwd = g_strdup(pool->cwd),
		.step = "looking for its env_file, cwd and program",
		.ready = ready,
		.arg = arg,
	};
	if (pool->user)
		use_stand_in(l, pool);
	else if (!pool->command)
		add_workerd_command(l->argv, workerd, pool);
	blocking_call(&prepare_call, key, PREPARE_TIME_LIMIT, l);
	return l;
}

void
launch_cancel(struct launch *l)
{
	l->ready = NULL;
}

struct process *
launch_worker(struct launch *l, const struct pool_config *pool, GError **err)
{
	struct proc child = { .start = steady_now() };

	if (l->unfinished) {
		fail(err, l->unfinished->code, "%s: %s", l->step, l->unfinished->message);
		return NULL;
	}
	if (l->error) {
		g_propagate_error(err, g_steal_pointer(&l->error));
		return NULL;
	}

	/* drover-workerd follows the log by itself, if it starts with the present file. */
	log_reopen();

	int output = supervisor.detached && pool->command ? log_writer_start(err) : 0;

	if (output < 0)
		return NULL;

	pid_t pid = spawn(&(struct spawn){ (char **)l->argv->pdata, l->env, l->cwd, output,
			      .nice = pool->has_nice && !pool->user ? &pool->nice : NULL },
	    err);

	if (output)
		close(output);
	if (pid < 0)
		return NULL;
	proc_read(pid, &child);

	struct process *p = process_new(pid, child.start);

	p->is_child = true;
	p->own_command = pool->command;
	p->user = g_strdup(pool->user);
	p->pool = g_strdup(pool->name);
	p->marker = g_strdup(get_str(l->variables, WORKER_MARKER));
	p->liveness.timeout = pool->heartbeat_timeout;
	p->max_rss = pool->max_rss;
	monitor_start(p);
	return p;
}

bool
launch_settings_differ(const struct pool_config *a, const struct pool_config *b)
{
	return g_strcmp0(a->command, b->command) != 0 || g_strcmp0(a->cwd, b->cwd) != 0 ||
	    g_strcmp0(a->user, b->user) != 0 || g_strcmp0(a->env_file, b->env_file) != 0 ||
	    a->concurrency != b->concurrency ||
	    !g_strv_equal((const char *const *)a->queues, (const char *const *)b->queues) ||
	    a->allow_shell_jobs != b->allow_shell_jobs || a->has_nice != b->has_nice ||
	    a->nice != b->nice || !a->heartbeat_timeout != !b->heartbeat_timeout;
}
