#include "supervisord/jobs/search.h"

#include <string.h>

#include "lib/base/text.h"
#include "supervisord/jobs/cause.h"
#include "supervisord/jobs/need.h"
#include "supervisord/store/spec.h"

#define SEARCH_ROWS 1000

/* A row of {{search_rows}}, kept because a large spec needs a query of its own. */
struct candidate {
	struct match match;
	const char *spec; /* NULL if it is large */
	struct failure failure;
	const char *need;
};

struct reading {
	struct db *db;
	GArray *candidates;
};

bool
search_is_needed(const json_t *args)
{
	return get_str(args, "task") || get_str(args, "error") || get_str(args, "cause") ||
	    json_array_size(json_object_get(args, "where")) > 0;
}

/* Follows keys and array positions, with dots between them. */
static const json_t *
follow_path(const json_t *value, const char *path)
{
	g_auto(GStrv) steps = g_strsplit(path, ".", -1);
	guint64 position;

	for (char **step = steps; *step && value; step++) {
		if (json_is_array(value) &&
		    g_ascii_string_to_unsigned(*step, 10, 0, G_MAXUINT32, &position, NULL))
			value = json_array_get(value, position);
		else
			value = json_object_get(value, *step);
	}
	return value;
}

/* 42 is both the number and the string, since a command line cannot tell them apart. */
static bool
value_is(const json_t *value, const char *text)
{
	if (json_is_string(value) && json_string_length(value) == strlen(text) &&
	    strcmp(json_string_value(value), text) == 0)
		return true;

	g_autoptr(json_t) wanted = value ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;

	if (json_is_number(value) && json_is_number(wanted) &&
	    json_typeof(value) != json_typeof(wanted))
		return json_number_value(value) == json_number_value(wanted);
	return json_equal(value, wanted);
}

static bool
params_match(const json_t *params, const json_t *conditions)
{
	for (size_t i = 0; i < json_array_size(conditions); i++) {
		const char *condition = json_string_value(json_array_get(conditions, i));
		const char *equals = strchr(condition, '=');
		g_autofree char *path = g_strndup(condition, equals - condition);

		if (!value_is(follow_path(params, path), equals + 1))
			return false;
	}
	return true;
}

static bool
error_matches(const struct failure *f, const char *cause, const char *text)
{
	if (strstr(f->error, text) || strstr(cause, text))
		return true;

	g_autofree char *unmasked = failure_line(f);

	return strstr(unmasked, text);
}

static json_t *
read_spec(struct db *db, const struct candidate *c)
{
	if (c->spec)
		return spec_decode(c->spec);

	g_autoptr(json_t) row = db_row(db, "search_spec", ARGS(INT(c->match.id)));

	return row ? spec_decode(get_str(row, "spec")) : NULL;
}

static bool
inspect(struct db *db, const json_t *args, bool wants_cause, struct candidate *c)
{
	const char *task = get_str(args, "task"), *error = get_str(args, "error");

	if (task && g_strcmp0(need_of_lane(&(struct lane){ .need = c->need }).task, task) != 0)
		return false;

	g_autoptr(json_t) spec = read_spec(db, c);

	if (!params_match(json_object_get(spec, "params"), json_object_get(args, "where")))
		return false;
	if (!wants_cause)
		return true;
	c->failure.argv = json_object_get(spec, "argv");
	c->match.cause = db_keep(db, failure_cause(&c->failure), g_free);
	return (!get_str(args, "cause") || str_is(args, "cause", c->match.cause)) &&
	    (!error || error_matches(&c->failure, c->match.cause, error));
}

static void
add_candidate(const struct cell *column, void *arg)
{
	struct reading *r = arg;
	size_t tail = column[6].null ? 0 : (size_t)column[6].n;
	struct candidate c = {
		.match = { column[0].n, text_index(job_state_names, column[1].p), column[2].n,
		    column[8].n },
		.spec = db_copy_text(r->db, &column[3]),
		.failure = { db_copy_text(r->db, &column[4]), column[5].n != 0,
		    tail ? db_keep(r->db, g_memdup2(column[6].p, tail), g_free) : NULL, tail },
		.need = db_copy_text(r->db, &column[7]),
	};

	g_array_append_val(r->candidates, c);
}

const GArray *
search_jobs(struct db *db, const json_t *args, struct filter filter, struct search *search)
{
	struct window *w = &search->window;
	bool by_error = search->wants_causes || get_str(args, "error") || get_str(args, "cause");
	GArray *candidates = db_array(db, sizeof(struct candidate));
	GArray *matches = db_array(db, sizeof(struct match));
	int64_t bytes = 0;

	filter.has_error = by_error;

	const GArray *ids = window_read(db, filter, w, SEARCH_ROWS);

	db_each(db, w->newest_first ? "search_newest" : "search_oldest",
	    MATCH_ARGS(ids, filter, SEARCH_ROWS), add_candidate,
	    &(struct reading){ db, candidates });
	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *c = &g_array_index(candidates, struct candidate, i);

		if (inspect(db, args, by_error, c))
			g_array_append_val(matches, c->match);
		bytes += c->match.bytes;
		if (i + 1 == SEARCH_ROWS || bytes >= db_byte_limit(db)) {
			*(w->newest_first ? &w->from : &w->to) = c->match.id;
			break;
		}
	}
	return matches;
}
