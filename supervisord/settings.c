#include "supervisord/settings.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/base/blocking.h"
#include "supervisord/base/state.h"
#include "supervisord/store/store.h"
#include "supervisord/users.h"

#define LOAD_TIMEOUT (10 * SECOND)

struct load {
	char *dir;
	json_t *flags;
	struct config config;
	GError *error;
	settings_fn *done;
	void *arg;
};

bool
settings_load(struct config *config, const char *dir, const json_t *flags, GError **err)
{
	if (!config_load(config, dir, flags, err))
		return false;
	if (config->database && !store_check_url(config->database, err))
		config_blame(config, "database", err);
	else if (users_check_settings(config, dir, err))
		return true;
	config_clear(config);
	return false;
}

static void
load_run(void *arg)
{
	struct load *load = arg;

	settings_load(&load->config, load->dir, load->flags, &load->error);
}

static void
load_done(void *arg, const GError *unfinished)
{
	struct load *load = arg;
	g_autoptr(GError) err = NULL;

	if (!unfinished) {
		load->done(load->error ? NULL : &load->config, load->error, load->arg);
		return;
	}
	if (unfinished->code == ERR_TIMEOUT)
		fail(&err, ERR_TIMEOUT,
		    "reading the configuration has taken over %s; a file system or the name "
		    "service "
		    "may hang",
		    duration_text(LOAD_TIMEOUT).s);
	else if (supervisor_is_serving(&err))
		err = g_error_copy(unfinished);
	load->done(NULL, err, load->arg);
}

static void
load_free(void *arg)
{
	struct load *load = arg;

	g_free(load->dir);
	json_decref(load->flags);
	config_clear(&load->config);
	g_clear_error(&load->error);
	g_free(load);
}

void
settings_load_async(const json_t *flags, settings_fn *done, void *arg)
{
	static const struct blocking_type type = { load_run, load_done, load_free };
	struct load *load = g_new(struct load, 1);

	*load = (struct load){ g_strdup(supervisor.dir), json_deep_copy(flags), .done = done,
		.arg = arg };
	blocking_call(&type, "the configuration", LOAD_TIMEOUT, load);
}
