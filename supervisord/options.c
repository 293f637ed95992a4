#include <stdio.h>

#include "proto/flags.h"
#include "proto/settings.h"
#include "supervisord/options.h"

static const struct field own_fields[] = {
	{ "dir", FIELD_PATH, "DIR", "the directory to serve" },
	{ "system", FIELD_BOOL, NULL, "serve the system's directory" },
	{ "become", FIELD_NAME, "USER",
	    "if root, become this user instead of the directory's owner" },
	{ "check_config", FIELD_BOOL, NULL, "check the settings, and exit" },
	{ "detached", FIELD_BOOL, NULL, "log to drover.log, and report the start on descriptor 3" },
	{ "version", FIELD_BOOL, NULL, "print the version" },
	{ "help", FIELD_BOOL, NULL, "print this" },
	{ 0 },
};

bool
options_parse(char **words, json_t **own, json_t **flags, GError **err)
{
	*own = json_object();
	*flags = json_object();

	bool parsed = flags_parse(FIELD_TABLES(own_fields, SETTINGS), words, *flags, err);

	for (const struct field *f = own_fields; f->key; f++) {
		json_object_set(*own, f->key, json_object_get(*flags, f->key));
		json_object_del(*flags, f->key);
	}
	return parsed;
}

void
options_help(void)
{
	puts("usage: drover-supervisord [OPTIONS]\n\n"
	     "Runs Drover's supervisor in the foreground; droverctl start runs it detached.\n"
	     "Settings also come from DROVER_* variables and from drover.conf(5).\n");
	flags_help(FIELD_TABLES(own_fields, SETTINGS));
	puts("\nExample:\n  drover-supervisord --dir ./queue --concurrency 4 --allow-shell-jobs");
}
