#include "workerd/options.h"

#include <stdio.h>

#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "proto/flags.h"
#include "proto/settings.h"
#include "workerd/worker.h"

static const struct field own_options[] = {
	{ "dir", FIELD_PATH, "DIR", "the supervisor's directory" },
	{ "system", FIELD_BOOL, NULL, "use " SYSTEM_DIR },
	{ "supervised", FIELD_BOOL, NULL, "exit when the supervisor is gone, instead of waiting" },
	{ "help", FIELD_BOOL, NULL, "print this" },
	{ "version", FIELD_BOOL, NULL, "print the version" },
	{ 0 },
};

/* The pool settings that a worker applies itself.  The last row ends the table. */
static struct field pool_options[4];

#define OPTIONS FIELD_TABLES(pool_options, own_options)

static void
copy_pool_options(void)
{
	static const char *const keys[] = { "queue", "concurrency", "allow_shell_jobs" };

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		pool_options[i] = *field_by_key(FIELD_TABLES(pool_settings), keys[i]);
}

static void
print_help(void)
{
	puts("usage: drover-workerd [OPTION]...\n\nRuns jobs for the Drover supervisor.\n");
	flags_help(OPTIONS);
	puts("\nExample:\n  drover-workerd --queue video --concurrency 2");
}

static bool
read_flags_and_environment(char **args, json_t *map, GError **err)
{
	g_autofree char *warning = NULL;

	if (!flags_parse(OPTIONS, args, map, err))
		return false;
	/* A supervised worker's flags already reflect the supervisor's environment. */
	for (const struct field *f = pool_options; f->key && !get_bool(map, "supervised"); f++)
		if (!setting_from_env(f, map, &warning, err))
			return false;
	if (warning)
		worker_log("WARNING: %s", warning);
	settings_split_queues(map);
	return true;
}

bool
options_read(char **argv)
{
	g_autoptr(json_t) map = json_object();
	g_autoptr(GError) err = NULL;
	const char *const *words = (const char *const *)argv;

	copy_pool_options();
	if (text_index(words, "--help") > 0 || text_index(words, "-h") > 0) {
		print_help();
		return false;
	}
	if (text_index(words, "--version") > 0) {
		puts("drover-workerd " PACKAGE_VERSION);
		return false;
	}
	if (!read_flags_and_environment(argv + 1, map, &err)) {
		g_autofree char *message = text_escape(err->message);

		fprintf(stderr, "drover-workerd: %s\n", message);
		worker.exit_status = EXIT_USAGE;
		return false;
	}

	json_t *queues = json_object_get(map, "queue");

	worker.dir = dir_choose(get_str(map, "dir"), get_bool(map, "system"));
	worker.slots = get_int(map, "concurrency", default_concurrency());
	worker.queues = queues ? json_incref(queues) : json_array();
	worker.allow_shell_jobs = get_bool(map, "allow_shell_jobs");
	worker.supervised = get_bool(map, "supervised");
	return true;
}
