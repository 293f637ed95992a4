#include <unistd.h>

#include "ctl/common/jobspec.h"
#include "ctl/ui/output.h"
#include "proto/job.h"
#include <string.h>

json_t *
jobspec_options(const struct ctl *ctl)
{
	json_t *spec = ctl_options_in(ctl, job_fields);

	if (ctl->program) {
		json_t *argv = json_array();

		for (char **word = ctl->program; *word; word++)
			json_array_append_new(argv, value_str(*word));
		json_object_set_new(spec, "argv", argv);
	}
	return spec;
}

/* As the user sees it: by $PWD if that is right, so that links in it are not followed. */
static void
find_working_directory(char *here, size_t size)
{
	g_autofree char *seen = g_get_current_dir();

	if (!getcwd(here, size)) {
		print_warning("the working directory is gone, so the job will run in /");
		g_strlcpy(here, "/", size);
	} else if (g_path_is_absolute(seen) && strlen(seen) < size) {
		g_strlcpy(here, seen, size);
	}
}

void
jobspec_add_cwd(json_t *spec)
{
	static char here[PATH_MAX];

	if (!json_object_get(spec, "argv") && !json_object_get(spec, "shell"))
		return;
	if (json_object_get(spec, "cwd") || json_object_get(spec, "lock_path"))
		return;
	if (!*here)
		find_working_directory(here, sizeof here);
	set_str(spec, "cwd", here);
}

json_t *
jobspec_from_arguments(const struct ctl *ctl, const char *name, GError **err)
{
	g_autoptr(json_t) spec = jobspec_options(ctl);

	if (name)
		set_str(spec, "name", name);
	if (!fields_check(FIELD_TABLES(job_fields), spec, err) || !job_check(spec, err))
		return NULL;
	return g_steal_pointer(&spec);
}
