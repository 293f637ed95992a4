/* schedule.import: replaces a crontab's schedules with its present lines, in one transaction. */
#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"
#include "proto/schedule.h"
#include "supervisord/cron/definition.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/submit.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define ENTRIES_MAX 5000 /* every other change has to wait for their transaction */
#define STEM_MAX 40	 /* of a generated name, before its hash */

struct import {
	struct op op;
	char *source;
	GArray *definitions; /* one for each entry of the request, in order */
	GHashTable *names;   /* the set of their names */
};

/*
 * Names the crontab in the store.  A path is unique only on its host, and standard input only for
 * its user.
 */
static char *
source_label(const struct request *req)
{
	const char *source = get_str(req->args, "source");
	g_autofree char *label = strcmp(source, "-") == 0 ?
	    g_strdup_printf("%s:(standard input of %s)", local_host()->host, req->peer->user) :
	    g_strdup_printf("%s:%s", local_host()->host, source);

	return g_utf8_make_valid(label, -1);
}

/* Returns the name of the program that the line runs, and not that of the shell that runs it. */
static char *
name_stem(const json_t *entry)
{
	const json_t *argv = json_object_get(entry, "argv");
	g_autoptr(json_t) job = schedule_job(entry);

	if (json_array_size(argv) == 3 &&
	    g_strcmp0(json_string_value(json_array_get(argv, 1)), "-c") == 0)
		json_object_set(job, "shell", json_array_get(argv, 2));

	char *stem = g_strcanon(job_name(job), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-", '_');

	stem[MIN(strlen(stem), STEM_MAX)] = '\0';
	return stem;
}

/*
 * Hashes the line's time and command, so that it keeps its name and its history while those stay
 * the same.  Identical lines are told apart by a count.
 */
static char *
generate_name(const struct import *im, const json_t *entry)
{
	g_autofree char *stem = name_stem(entry), *command = job_command(entry);

	for (unsigned repeat = 0;; repeat++) {
		g_autofree char *identity = g_strdup_printf(
		    "%s\n%s\n%s\n%u", im->source, get_str(entry, "expr"), command, repeat);
		g_autofree char *digest =
		    g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
		g_autofree char *name = g_strdup_printf("%s-%.8s", stem, digest);

		if (!g_hash_table_contains(im->names, name))
			return g_steal_pointer(&name);
	}
}

static bool
check_user(const char *user, GError **err)
{
	if (user == NULL || strcmp(user, g_get_user_name()) == 0)
		return true;
	return fail(err, ERR_INVALID,
	    "this line is for the user %s, and jobs here run as %s; take it out, or import it into "
	    "a supervisor that runs as %s",
	    user, g_get_user_name(), user);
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
	char *name = get_str(entry, "name") != NULL ? g_strdup(get_str(entry, "name")) :
						      generate_name(im, entry);

	json_object_update(args, entry);
	set_str(args, "name", name);
	if (!g_hash_table_add(im->names, name))
		return fail(err, ERR_INVALID, "another entry has the same name");

	struct definition d;
	bool ok = definition_init(&d, args, who, err);

	d.source = im->source;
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
remove_unlisted(struct db *db, const struct import *im)
{
	g_autoptr(json_t) rows = db_rows(db, "schedules_of_source", ARGS(TEXT(im->source)));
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
import_run(struct db *db, struct op *op)
{
	const struct import *im = (struct import *)op;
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

	for (guint i = 0; i < im->definitions->len; i++) {
		g_autoptr(schedule_t) s = definition_store(db, &all[i]);

		if (s != NULL)
			json_array_append_new(
			    schedules, summary(json_array_get(entries, i), &all[i], s));
	}
	op->result = json_pack("{si sI sb so}", "count", (int)im->definitions->len, "removed",
	    (json_int_t)remove_unlisted(db, im), "dry_run", dry_run, "schedules", schedules);
	if (warning != NULL)
		set_str(op->result, "warning", warning);
	if (dry_run)
		db_abort(db);
}

static void
import_clear(struct op *op)
{
	struct import *im = (struct import *)op;

	for (guint i = 0; i < im->definitions->len; i++)
		definition_clear(&g_array_index(im->definitions, struct definition, i));
	g_array_unref(im->definitions);
	g_hash_table_unref(im->names);
	g_free(im->source);
}

void
method_schedule_import(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, import_run, .clear = import_clear };
	struct import *im = op_new(&type, sizeof *im, req);

	im->source = source_label(req);
	im->definitions = g_array_new(FALSE, FALSE, sizeof(struct definition));
	im->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (add_entries(im, req, &im->op.error))
		op_post(&im->op);
	else
		op_finish(&im->op);
}
