#include "supervisord/jobs/filter.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/requests.h"

#define CONDITIONS_MAX 32

static int64_t
parse_moment(const char *text, int64_t now, int64_t otherwise)
{
	int64_t ms;

	if (text && duration_parse(text, &ms, NULL))
		return now - ms;
	return text && time_parse(text, &ms, NULL) ? ms : otherwise;
}

struct filter
filter_read(struct db *db, const json_t *args, unsigned states, int64_t now)
{
	const json_t *asked = json_object_get(args, "state");
	bool narrowed = json_array_size(asked) > 0;
	g_autoptr(GString) names = g_string_new(",");
	unsigned bits = 0;

	for (int state = 0; state < JOB_STATES; state++) {
		if (!(states & STATE_BIT(state)) ||
		    (narrowed && !list_has(asked, job_state_names[state])))
			continue;
		g_string_append_printf(names, "%s,", job_state_names[state]);
		bits |= STATE_BIT(state);
	}
	return (struct filter){
		.states = narrowed || states != ANY_STATE ? db_printf(db, "%s", names->str) : NULL,
		.state_bits = bits,
		.queue = get_str(args, "queue"),
		.name = get_str(args, "name"),
		.tag = get_str(args, "tag"),
		.group = get_str(args, "group"),
		.parent = get_int(args, "parent", 0),
		.since = parse_moment(get_str(args, "since"), now, INT64_MIN),
		.until = parse_moment(get_str(args, "until"), now, INT64_MAX),
	};
}

/* An empty list of states does not count as a filter, or it would come to mean every job. */
bool
filter_given(const json_t *args)
{
	for (const struct field *f = filter_fields; f->key; f++) {
		const json_t *value = json_object_get(args, f->key);

		if (json_is_array(value) ? json_array_size(value) > 0 : value != NULL)
			return true;
	}
	return false;
}

bool
filter_check(const json_t *args, GError **err)
{
	const json_t *conditions = json_object_get(args, "where");

	if (json_array_size(conditions) > CONDITIONS_MAX)
		return fail(err, ERR_TOO_LARGE, "give --where at most %d times", CONDITIONS_MAX);
	for (size_t i = 0; i < json_array_size(conditions); i++) {
		const char *condition = json_string_value(json_array_get(conditions, i));

		if (!strchr(condition, '=') || strchr("=.", *condition))
			return fail(err, ERR_INVALID,
			    "--where: write PATH=VALUE, as in user.id=42 or files.0=a.png");
	}
	return true;
}

bool
filter_ids(const json_t *args, GArray **ids, GError **err)
{
	json_t *one = json_object_get(args, "id"), *many = json_object_get(args, "ids");
	bool filtered = filter_given(args) || get_bool(args, "all");

	*ids = NULL;
	if (!filter_check(args, err))
		return false;
	if (!one && !many)
		return filtered ||
		    fail(err, ERR_INVALID, "no jobs were chosen; give ids or a filter");
	if (filtered)
		return fail(err, ERR_INVALID, "give ids or a filter, not both");

	g_autoptr(json_t) all = many ? json_copy(many) : json_array();

	if (one)
		json_array_append(all, one);
	*ids = value_ids(all);
	return true;
}

bool
ids_exist(struct db *db, const GArray *ids, GError **err)
{
	g_autoptr(GArray) present = db_ids(db, "jobs_present", ARGS(IDS(ids->data, ids->len)));

	for (guint i = 0; i < ids->len; i++)
		if (i == present->len ||
		    g_array_index(present, int64_t, i) != g_array_index(ids, int64_t, i))
			return no_such_job(g_array_index(ids, int64_t, i), err);
	return true;
}
