#include "workerd/environment.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/envfile.h"
#include "proto/environment.h"

static json_t *common; /* the variables that every job gets */
static const char *directory;

void
environment_init(const char *dir)
{
	directory = dir;
	common = clean_environment(g_get_user_name(), g_get_home_dir());
}

const char *
environment_directory(void)
{
	return directory;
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
	const char *file = get_str(job->message, "env_file");

	if (file && !envfile_read(file, vars, err))
		return NULL;
	json_object_update(vars, json_object_get(job->message, "env"));
	set_str(vars, "DROVER_DIR", directory);
	json_object_set_new(vars, "DROVER_JOB_ID", value_printf("%" PRId64, job->id));
	json_object_set_new(vars, "DROVER_ATTEMPT", value_printf("%" PRId64, job->attempt));
	return environment_to_list(vars);
}
