#include "supervisord/base/environment.h"

#include <string.h>

#include "lib/base/text.h"
#include "proto/settings.h"

/* libpq keeps adding names.  Only one has an underscore, so PGP_KEY and PG_HOME are not its. */
static bool
is_for_libpq(const char *name)
{
	return g_str_has_prefix(name, "PG") &&
	    (!strchr(name, '_') || strcmp(name, "PGCONNECT_TIMEOUT") == 0);
}

char **
environment_for_children(void)
{
	static const char *const ours[] = { "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID",
		"DROVER_JOB_ID", "DROVER_ATTEMPT", NULL };
	g_auto(GStrv) names = g_listenv();
	char **env = g_get_environ();

	for (char **name = names; *name; name++)
		if (is_for_libpq(*name) || text_index(ours, *name) >= 0)
			env = g_environ_unsetenv(env, *name);
	for (field_tables t = FIELD_TABLES(SETTINGS); *t; t++) {
		for (const struct field *f = *t; f->key; f++) {
			g_autofree char *name = setting_variable(f);

			env = g_environ_unsetenv(env, name);
		}
	}
	return env;
}
