/* The command line and the environment of a pool's worker. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/envfile.h"
#include "lib/os/spawn.h"
#include "proto/settings.h"
#include "supervisord/pool/process.h"

#define ADD(argv, word) g_ptr_array_add(argv, g_strdup(word))

static void
workerd_command(GPtrArray *argv, const char *dir, const char *workerd, const json_t *spec)
{
	const json_t *queues = json_object_get(spec, "queue");

	ADD(argv, workerd);
	ADD(argv, "--dir");
	ADD(argv, dir);
	ADD(argv, "--concurrency");
	g_ptr_array_add(argv, g_strdup_printf("%" PRId64, get_int(spec, "concurrency", 1)));
	for (size_t i = 0; i < json_array_size(queues); i++) {
		ADD(argv, "--queue");
		ADD(argv, json_string_value(json_array_get(queues, i)));
	}
	if (get_bool(spec, "allow_shell_jobs"))
		ADD(argv, "--allow-shell-jobs");
	ADD(argv, "--supervised");
}

/* A plain command needs no shell between us and it, to hide its pid and why it did not start. */
static void
own_command(GPtrArray *argv, const char *command, char **env)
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

/* Ours, less what was addressed to us: the database's password, for one. */
static char **
inherited_environment(void)
{
	static const char *const ours[] = { "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID",
		"DROVER_JOB_ID", "DROVER_ATTEMPT" };
	char **env = g_get_environ();

	for (size_t i = 0; i < G_N_ELEMENTS(ours); i++)
		env = g_environ_unsetenv(env, ours[i]);
	for (field_tables t = FIELD_TABLES(SETTINGS); *t; t++) {
		for (const struct field *f = *t; f->key; f++) {
			g_autofree char *name = setting_variable(f);

			env = g_environ_unsetenv(env, name);
		}
	}
	return env;
}

static void
pass_setting(json_t *vars, const json_t *spec, const char *key)
{
	const struct field *f = field_by_key(FIELD_TABLES(pool_settings), key);
	g_autofree char *name = setting_variable(f);
	g_autofree char *text = setting_text(f, json_object_get(spec, key));

	if (*text)
		set_str(vars, name, text);
}

static char **
environment(const char *dir, const json_t *spec, const char *marker, GError **err)
{
	g_autoptr(json_t) vars = json_object();
	const char *file = get_str(spec, "env_file"), *name;
	json_t *value;

	if (file && !envfile_read(file, vars, err))
		return NULL;
	set_str(vars, "DROVER_DIR", dir);
	set_str(vars, WORKER_MARKER, marker);
	if (get_str(spec, "command")) {
		pass_setting(vars, spec, "concurrency");
		pass_setting(vars, spec, "queue");
		pass_setting(vars, spec, "allow_shell_jobs");
	}

	char **env = inherited_environment();

	json_object_foreach (vars, name, value)
		env = g_environ_setenv(env, name, json_string_value(value), true);
	return env;
}

struct process *
launch(const char *dir, const char *workerd, const char *pool, const json_t *spec, GError **err)
{
	g_autofree char *marker = g_uuid_string_random();
	g_auto(GStrv) env = environment(dir, spec, marker, err);
	g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
	const char *command = get_str(spec, "command"), *cwd = get_str(spec, "cwd");
	int nice = (int)get_int(spec, "nice", 0);
	struct proc child = { .start = steady_now() };

	if (!env)
		return NULL;
	if (command)
		own_command(argv, command, env);
	else
		workerd_command(argv, dir, workerd, spec);
	g_ptr_array_add(argv, NULL);
	if (command && !cwd && access(g_get_home_dir(), X_OK) == 0)
		cwd = g_get_home_dir();

	pid_t pid = spawn(&(struct spawn){ (char **)argv->pdata, env, cwd,
			      .nice = json_object_get(spec, "nice") ? &nice : NULL },
	    err);

	if (pid < 0)
		return NULL;
	proc_read(pid, &child);

	struct process *p = process_new(pid, child.start);

	p->child = true;
	p->custom = command;
	p->pool = g_strdup(pool);
	p->marker = g_steal_pointer(&marker);
	p->timeout = get_int(spec, "heartbeat_timeout_ms", 0);
	p->max_rss = get_int(spec, "max_rss", 0);
	process_watch(p);
	return p;
}
