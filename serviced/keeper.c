#include "serviced/keeper.h"

#include <sys/stat.h>

struct keeper keeper = { .run = { .ended = true, .status = NO_STATUS } };

void
keeper_define(const json_t *section)
{
	g_autoptr(GError) err = NULL;
	const char *bad_key;
	struct service_config *config = service_config_new(keeper.name, section, &bad_key, &err);

	g_free(keeper.config_error);
	keeper.config_error = config ? NULL : g_strdup(err->message);
	if (!config)
		return;
	if (keeper.config)
		service_config_free(keeper.config);
	keeper.config = config;
}

void
keeper_set_error(const char *fmt, ...)
{
	va_list ap;

	if (keeper.run.error)
		return;
	va_start(ap, fmt);
	keeper.run.error = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	keeper.run_changed = true;
}

/* The directory is named by its inode, so that a copy of it does not claim these processes. */
char *
keeper_marker(void)
{
	struct stat st = { 0 };

	stat(keeper.dir, &st);
	return g_strdup_printf("%jx:%jx/%s#%d", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino,
	    keeper.name, keeper.instance);
}
