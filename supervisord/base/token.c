#include "supervisord/base/token.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

static char **
read_names(const char *text)
{
	g_autoptr(json_t) list = json_loads(text, 0, NULL);
	char **names = g_new0(char *, json_array_size(list) + 1);

	for (size_t i = 0; i < json_array_size(list); i++)
		names[i] = g_strdup(json_string_value(json_array_get(list, i)));
	return names;
}

struct token *
token_from_row(const json_t *row)
{
	int role = text_index(role_names, get_str(row, "role"));

	/* A later release may have made it. */
	if (role < 0)
		return NULL;

	struct token *t = g_atomic_rc_box_new(struct token);

	*t = (struct token){
		.name = g_strdup(get_str(row, "name")),
		.user = g_strconcat("token:", get_str(row, "name"), NULL),
		.role = role,
		.tasks = read_names(get_str(row, "tasks")),
		.queues = read_names(get_str(row, "queues")),
		.allow_shell_jobs = get_int(row, "allow_shell_jobs", 0),
		.expires_at = get_int(row, "expires_at", 0),
	};
	g_strlcpy(t->hash, get_str(row, "hash"), sizeof t->hash);
	return t;
}

struct token *
token_for_link(const char *user, enum role role)
{
	struct token *t = g_atomic_rc_box_new(struct token);

	*t = (struct token){
		.name = g_strconcat("web:", user, NULL),
		.user = g_strconcat("web:", user, NULL),
		.role = role,
		.tasks = g_new0(char *, 1),
		.queues = g_new0(char *, 1),
	};
	return t;
}

struct token *
token_ref(struct token *t)
{
	return g_atomic_rc_box_acquire(t);
}

static void
token_clear(void *arg)
{
	struct token *t = arg;

	g_free(t->name);
	g_free(t->user);
	g_strfreev(t->tasks);
	g_strfreev(t->queues);
}

void
token_unref(struct token *t)
{
	g_atomic_rc_box_release_full(t, token_clear);
}

bool
token_is_bounded(const struct token *t)
{
	return *t->tasks || *t->queues;
}

bool
token_is_unrestricted(const struct token *t)
{
	return t->role == ROLE_OPERATE && !token_is_bounded(t);
}

static bool
check_among(const struct token *t, char **allowed, const char *kind, const char *name, GError **err)
{
	if (!*allowed || (name && g_strv_contains((const char *const *)allowed, name)))
		return true;

	g_autofree char *list = g_strjoinv(", ", allowed);

	return fail(err, ERR_FORBIDDEN, "token %s is only for the %s%s %s%s%s", t->name, kind,
	    allowed[1] ? "s" : "", list, name ? ", and not for " : "", name ? name : "");
}

bool
token_check_task(const struct token *t, const char *task, GError **err)
{
	return check_among(t, t->tasks, "task", task, err);
}

bool
token_check_queue(const struct token *t, const char *queue, GError **err)
{
	return check_among(t, t->queues, "queue", queue, err);
}
