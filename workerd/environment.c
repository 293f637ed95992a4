#include "workerd/environment.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/envfile.h"
#include "proto/files/dir.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static json_t *common; /* the variables that every job gets */
static const char *directory;

/* Steps and gates call droverctl, so a job must find one wherever Drover is installed. */
static json_t *
search_path(void)
{
	const char *given = g_getenv("PATH"), *path = given && *given ? given : DEFAULT_PATH;
	g_autofree char *found = g_find_program_in_path("droverctl");
	g_autofree char *our_dir = dir_of_programs();

	return found ? value_str(path) : value_printf("%s:%s", path, our_dir);
}

void
environment_init(const char *dir)
{
	static const char *const inherited[] = { "LANG", "TZ" };

	directory = dir;
	common = json_object();
	json_object_set_new(common, "PATH", search_path());
	set_str(common, "HOME", g_get_home_dir());
	set_str(common, "USER", g_get_user_name());
	set_str(common, "LOGNAME", g_get_user_name());
	for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++)
		if (g_getenv(inherited[i]))
			set_str(common, inherited[i], g_getenv(inherited[i]));
}

void
environment_free(void)
{
	json_decref(common);
}

const char *
environment_home(void)
{
	return get_str(common, "HOME");
}

char **
environment_for(const struct job_run *job, GError **err)
{
	g_autoptr(json_t) vars = json_copy(common);
	const char *file = get_str(job->message, "env_file"), *name;
	json_t *value;

	if (file && !envfile_read(file, vars, err))
		return NULL;
	json_object_update(vars, json_object_get(job->message, "env"));
	set_str(vars, "DROVER_DIR", directory);
	json_object_set_new(vars, "DROVER_JOB_ID", value_printf("%" PRId64, job->id));
	json_object_set_new(vars, "DROVER_ATTEMPT", value_printf("%" PRId64, job->attempt));

	char **env = g_new0(char *, json_object_size(vars) + 1), **next = env;

	json_object_foreach (vars, name, value)
		*next++ = g_strconcat(name, "=", json_string_value(value), NULL);
	return env;
}
