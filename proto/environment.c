#include "proto/environment.h"

#include "proto/files/dir.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Steps and gates call droverctl, so a job must find one wherever Drover is installed. */
static json_t *
search_path(void)
{
	const char *given = g_getenv("PATH"), *path = given && *given ? given : DEFAULT_PATH;
	g_autofree char *found = g_find_program_in_path("droverctl");
	g_autofree char *our_dir = dir_of_programs();

	return found ? value_str(path) : value_printf("%s:%s", path, our_dir);
}

json_t *
clean_environment(const char *user, const char *home)
{
	static const char *const inherited[] = { "LANG", "TZ" };
	json_t *vars = json_object();

	json_object_set_new(vars, "PATH", search_path());
	set_str(vars, "HOME", home);
	set_str(vars, "USER", user);
	set_str(vars, "LOGNAME", user);
	for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++)
		if (g_getenv(inherited[i]))
			set_str(vars, inherited[i], g_getenv(inherited[i]));
	return vars;
}

char **
environment_to_list(json_t *vars)
{
	char **list = g_new0(char *, json_object_size(vars) + 1), **next = list;
	const char *name;
	json_t *value;

	json_object_foreach (vars, name, value)
		*next++ = g_strconcat(name, "=", json_string_value(value), NULL);
	return list;
}
