/*
 * schedule.import: replaces a crontab's schedules with its present lines, in one transaction.  An
 * earlier one reads the schedules that it has now, so that a line that is still there keeps its
 * name, and with that its history and its pause.
 */
#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/schedule.h"
#include "supervisord/base/blocking.h"
#include "supervisord/cron/definition.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/submit.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/spec.h"
#include "supervisord/store/store.h"

#define ENTRIES_MAX 5000 /* every other change has to wait for their transaction */
#define FORMER_SOURCES_MAX 8
#define USER_TIME_LIMIT (5 * SECOND)

struct import {
	struct op op;
	GPtrArray *sources;  /* its name in the store, and then any former ones */
	json_t *old_names;   /* lists, by line_identity(); NULL until they are read */
	bool has_entries;    /* the definitions have been made */
	GArray *definitions; /* one for each entry of the request, in order */
	GHashTable *names;   /* the set of their names */
	GHashTable *taken;   /* the same, and the old names */
};

/*
 * Names the crontab in the store.  A path is unique only on its host, and standard input only for
 * its user.
 */
static char *
source_label(const struct request *req, const char *source)
{
	g_autofree char *label = strcmp(source, "-") == 0 ?
	    g_strdup_printf("%s:(standard input of %s)", local_host()->host, req->peer->user) :
	    g_strdup_printf("%s:%s", local_host()->host, source);

	return g_utf8_make_valid(label, -1);
}

static char *
line_identity(const char *expr, const json_t *job)
{
	g_autofree char *text = schedule_line_text(expr, job);

	return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static void
note_old_name(const struct cell *column, void *old_names)
{
	g_autoptr(json_t) job = spec_decode(column[2].p);
	g_autofree char *identity = line_identity(column[1].p, job);

	if (json_object_get(old_names, identity) == NULL)
		json_object_set_new(old_names, identity, json_array());
	json_array_append_new(json_object_get(old_names, identity), value_str(column[0].p));
}

static void
read_old_names(struct db *db, struct import *im)
{
	json_decref(im->old_names);
	im->old_names = json_object();
	for (guint i = 0; i < im->sources->len; i++)
		db_each(db, "schedule_lines_of_source", ARGS(TEXT(im->sources->pdata[i])),
		    note_old_name, im->old_names);
}

static void
reserve_old_names(struct import *im)
{
	const char *identity;
	json_t *names, *name;
	size_t i;

	json_object_foreach (im->old_names, identity, names)
		json_array_foreach (names, i, name)
			g_hash_table_add(im->taken, g_strdup(json_string_value(name)));
}

static char *
choose_name(struct import *im, const json_t *entry)
{
	if (get_str(entry, "name") != NULL)
		return g_strdup(get_str(entry, "name"));

	g_autofree char *identity = line_identity(get_str(entry, "expr"), entry);
	json_t *old = json_object_get(im->old_names, identity);
	char *name = g_strdup(json_string_value(json_array_get(old, 0)));

	json_array_remove(old, 0);
	return name != NULL ? name : schedule_entry_name(entry, im->sources->pdata[0], im->taken);
}

static bool
check_user(const char *user, GError **err)
{
	if (user == NULL || strcmp(user, g_get_user_name()) == 0)
		return true;
	return fail(err, ERR_INVALID,
	    "this line is for the user %s, and jobs here run as %s; only drover.conf can name "
	    "another, so add to it what this command prints with --print",
	    user, g_get_user_name());
}

static bool
add_entry(struct import *im, json_t *entry, const struct peer *who, GError **err)
{
	if (!json_is_object(entry))
		return fail(err, ERR_INVALID, "each of the entries must be a map");
	if (!fields_check(FIELD_TABLES(schedule_entry_fields, schedule_time_fields,
			      schedule_policy_fields, job_fields),
		entry, err) ||
	    !job_check(entry, err) || !check_user(get_str(entry, "user"), err))
		return false;

	g_autoptr(json_t) args = json_pack("{ss ss si so}", "overlap", "allow", "catch_up", "none",
	    "timeout_ms", 0, "host", value_str(local_host()->host));
	char *name = choose_name(im, entry);

	g_hash_table_add(im->taken, g_strdup(name));
	json_object_update(args, entry);
	set_str(args, "name", name);
	if (!g_hash_table_add(im->names, name))
		return fail(err, ERR_INVALID, "another entry has the same name");

	struct definition d;
	bool ok = definition_init(&d, args, who, err);

	d.source = im->sources->pdata[0];
	g_array_append_val(im->definitions, d);
	return ok;
}

static bool
add_entries(struct import *im, const struct request *req, GError **err)
{
	const json_t *entries = json_object_get(req->args, "entries");
	const char *source = get_str(req->args, "source");
	json_t *entry;
	size_t i;

	if (!json_is_array(entries))
		return fail(err, ERR_INVALID, "entries must be an array");
	if (json_array_size(entries) > ENTRIES_MAX)
		return fail(err, ERR_TOO_LARGE,
		    "the crontab has %zu commands; split it into files of at most %d",
		    json_array_size(entries), ENTRIES_MAX);
	json_array_foreach (entries, i, entry) {
		if (!add_entry(im, entry, req->peer, err)) {
			g_prefix_error(err, "%s:%" PRId64 ": ",
			    strcmp(source, "-") == 0 ? "standard input" : source,
			    get_int(entry, "line", 0));
			return false;
		}
	}
	return true;
}

/* Deletes the schedules that came from this crontab and are no longer in it.  Returns how many. */
static int64_t
remove_unlisted(struct db *db, const struct import *im, const char *source)
{
	g_autoptr(json_t) rows = db_rows(db, "schedules_of_source", ARGS(TEXT(source)));
	int64_t removed = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *name = get_str(json_array_get(rows, i), "name");

		if (g_hash_table_contains(im->names, name))
			continue;

		g_autoptr(schedule_t) s = schedule_read_for_update(db, name, NULL);

		if (s != NULL) {
			schedule_delete(db, name, im->op.req->peer);
			removed++;
		}
	}
	return removed;
}

/* Shows little more than was sent, so that the answer fits into a message as the request did. */
static json_t *
summary(const json_t *entry, const struct definition *d, const schedule_t *s)
{
	json_t *out = json_object(), *job = job_redact(d->job.spec);

	set_str(out, "name", d->name);
	json_object_set_new(out, "line", json_copy(json_object_get(entry, "line")));
	set_str(out, "expr", d->expr);
	set_str(out, "tz", d->tz);
	set_time(out, "next_at", s->paused ? 0 : s->next_at);
	json_object_del(job, "env");
	json_object_set_new(out, "job", job);
	return out;
}

static void
replace_schedules(struct db *db, struct import *im)
{
	struct op *op = &im->op;
	const struct definition *all = (struct definition *)im->definitions->data;
	bool dry_run = get_bool(op->req->args, "dry_run");
	const struct roster *roster = NULL;
	g_autofree char *warning = NULL;

	for (guint i = 0; i < im->definitions->len; i++) {
		g_autofree char *own = NULL;

		if (!declarations_refuse_change(db, "schedule", all[i].name, &op->error) ||
		    !admission_check_workers(db, &all[i].admission, &roster, &own, &op->error))
			return;
		if (warning == NULL)
			warning = g_steal_pointer(&own);
	}

	const json_t *entries = json_object_get(op->req->args, "entries");
	json_t *schedules = json_array();
	int64_t removed = 0;

	for (guint i = 0; i < im->definitions->len; i++) {
		g_autoptr(schedule_t) s = definition_store(db, &all[i]);

		if (s != NULL)
			json_array_append_new(
			    schedules, summary(json_array_get(entries, i), &all[i], s));
	}
	for (guint i = 0; i < im->sources->len; i++)
		removed += remove_unlisted(db, im, im->sources->pdata[i]);
	op->result = json_pack("{si sI sb so}", "count", (int)im->definitions->len, "removed",
	    (json_int_t)removed, "dry_run", dry_run, "schedules", schedules);
	if (warning != NULL)
		set_str(op->result, "warning", warning);
	if (dry_run)
		db_abort(db);
}

static void
import_run(struct db *db, struct op *op)
{
	struct import *im = (struct import *)op;

	if (im->has_entries)
		replace_schedules(db, im);
	else
		read_old_names(db, im);
}

static void
import_done(struct op *op)
{
	struct import *im = (struct import *)op;

	if (im->has_entries || op->error != NULL)
		return;
	im->has_entries = true;
	reserve_old_names(im);
	if (add_entries(im, op->req, &op->error))
		op_post(op);
}

static void
import_clear(struct op *op)
{
	struct import *im = (struct import *)op;

	for (guint i = 0; i < im->definitions->len; i++)
		definition_clear(&g_array_index(im->definitions, struct definition, i));
	g_array_unref(im->definitions);
	g_hash_table_unref(im->names);
	g_hash_table_unref(im->taken);
	g_ptr_array_unref(im->sources);
	json_decref(im->old_names);
}

static void
post_import(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, import_run, .done = import_done,
		.clear = import_clear };
	struct import *im = op_new(&type, sizeof *im, req);
	const json_t *former = json_object_get(req->args, "former_sources");

	im->sources = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(im->sources, source_label(req, get_str(req->args, "source")));
	for (size_t i = 0; i < MIN(json_array_size(former), FORMER_SOURCES_MAX); i++)
		g_ptr_array_add(
		    im->sources, source_label(req, json_string_value(json_array_get(former, i))));
	im->definitions = g_array_new(FALSE, FALSE, sizeof(struct definition));
	im->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	im->taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	op_post(&im->op);
}

/* GLib keeps the answer, so that check_user() need not wait for the name service. */
static void
look_up_own_name(void *req)
{
	g_get_user_name();
}

static void
on_own_name(void *arg, const GError *error)
{
	struct request *req = arg;

	if (error == NULL) {
		post_import(req);
		return;
	}

	g_autoptr(GError) why = g_error_copy(error);

	g_prefix_error(&why, "looking up the supervisor's user: ");
	req->answer(req, NULL, why);
}

void
method_schedule_import(struct request *req)
{
	static const struct blocking_type lookup = { look_up_own_name, on_own_name };

	blocking_call(&lookup, "user", USER_TIME_LIMIT, req);
}
