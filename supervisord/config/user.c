#include "supervisord/config/user.h"

#include "lib/os/root_path.h"
#include "lib/os/user.h"
#include "supervisord/config/schedule.h"

const struct section *
users_first(const struct config_file *file)
{
	for (guint i = 0; i < file->sections->len; i++) {
		const struct section *s = file->sections->pdata[i];

		if (get_str(s->values, "user"))
			return s;
	}
	return NULL;
}

static bool
check_path(const struct section *s, const char *key, const char *path, GError **err)
{
	g_autoptr(GError) why = NULL;

	return only_root_can_change(path, &why) ||
	    section_fail(s, key, err,
		"a user needs that only root can write %s and the directories above it, but %s; "
		"correct that with chown or chmod, or move it under /etc/drover",
		path, why->message);
}

static bool
check_paths(const struct section *s, const GPtrArray *paths, GError **err)
{
	for (guint i = 0; i < paths->len; i++)
		if (!check_path(s, "user", paths->pdata[i], err))
			return false;
	return true;
}

static bool
check_section(const struct config_file *file, const struct section *s, GError **err)
{
	g_autoptr(json_t) keys =
	    s->kind == &schedule_section ? schedule_section_task(file, s) : json_incref(s->values);
	const char *user = get_str(keys, "user"), *env_file = get_str(keys, "env_file");
	struct account account;

	if (!user)
		return true;
	if (!get_str(keys, "command"))
		return section_fail(
		    s, "user", err, "a user needs a command to run; add one, or remove the user");
	if (!account_find(user, &account, err))
		return section_blame(s, "user", err);
	account_clear(&account);
	return !env_file || check_path(s, "env_file", env_file, err);
}

bool
users_check(const struct config_file *file, GError **err)
{
	const struct section *first = users_first(file);

	for (guint i = 0; first && i < file->sections->len; i++)
		if (!check_section(file, file->sections->pdata[i], err))
			return false;
	return !first ||
	    (check_paths(first, file->paths, err) && check_paths(first, file->directories, err));
}
