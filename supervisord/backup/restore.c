#include "supervisord/backup/restore.h"

#include "lib/base/error.h"
#include "supervisord/backup/archive.h"
#include "supervisord/backup/load.h"
#include "supervisord/dispatch/store_note.h"
#include "supervisord/jobs/finish.h"
#include "supervisord/jobs/limits.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/pause.h"
#include "supervisord/store/backend.h"
#include "supervisord/store/tally.h"

#define PAGE 500
#define STATS_PAGE 20000

static json_t *
read_header(struct archive *archive)
{
	if (archive_read_block(archive) != BLOCK_HEADER)
		archive_set_damaged(archive);

	json_t *header = archive_read_json(archive);

	if (!get_str(header, "version") || !get_str(header, "store_id"))
		archive_set_damaged(archive);
	else if (get_int(header, "schema", 0) > SCHEMA_VERSION)
		fail(&archive->error, ERR_INVALID,
		    "the backup is from a later version of Drover (%s), and this "
		    "is " PACKAGE_VERSION "; upgrade first",
		    get_str(header, "version"));
	return header;
}

/* From here on, no other connection can add a job. */
static bool
lock_empty_store(struct db *db, GError **err)
{
	if (!db_int(db, "any_job", NULL, 0)) {
		db_exec(db, "jobs_lock_all", NULL);
		if (!db_int(db, "any_job", NULL, 0))
			return true;
	}
	return fail(err, ERR_WRONG_STATE,
	    "this store has jobs, and a restore needs one that has none; restore into a new "
	    "directory or database, or run \"%s prune --older-than 0s\" when all have finished",
	    local_host_for(db)->ctl);
}

/* What the files here declare holds.  The rest stays as the backup's hosts declared it. */
static void
load_beside_own_declarations(struct db *db, struct archive *archive)
{
	db_exec(db, "restored_declarations_clear", NULL);
	db_exec(db, "own_declarations_mark", NULL);
	load_tables(db, archive);
	db_exec(db, "loaded_declarations_mark", NULL);
	db_exec(db, "own_declarations_unmark", NULL);
	db_exec(db, "restored_declarations_give_way", NULL);
}

/*
 * The store that was backed up may have given out more ids, which this one will give out again.  So
 * this one keeps its own identity, and restored HTTP jobs keep the keys that they had there.
 */
static void
continue_ids(struct db *db, const json_t *header)
{
	int64_t last_id = get_int(header, "last_id", 0), ours = db_int(db, "last_id", NULL, 0);

	db_exec(db, "http_keys_keep", ARGS(TEXT(get_str(header, "store_id")), TEXT("%http")));
	db_exec(db, "ids_advance", ARGS(INT(MAX(last_id, ours))));
}

/* Returns how many stall.  One that was claimed ahead, or was being stopped, ends otherwise. */
static int64_t
stall_running_jobs(struct db *db)
{
	for (int64_t count = 0;;) {
		g_autoptr(GPtrArray) jobs = jobs_fetch(db, "jobs_running_page", ARGS(INT(PAGE)));

		if (jobs->len == 0)
			return count;
		for (guint i = 0; i < jobs->len; i++) {
			const struct job *job = jobs->pdata[i];

			count += !job_is_ahead(job) && job->requested_outcome == NO_OUTCOME;
		}
		attempts_abandon(
		    db, jobs, OUTCOME_STALLED, "it was running when the backup was made");
	}
}

/* Adds the names of the queues that were not paused already to the list. */
static void
pause_queues(struct db *db, const char *user, json_t *paused)
{
	tally_write(db);
	db->tally = NULL;

	g_autoptr(json_t) queues = db_rows(db, "queues_not_paused", NULL);
	const json_t *row;
	size_t i;

	json_array_foreach (queues, i, row) {
		struct queue_limits limits = limits_read_for_update(db, get_str(row, "name"));

		limits.paused = true;
		limits.paused_at = db->now;
		limits.paused_by = user;
		limits_write(db, &limits);
		pause_write(
		    db, limits.queue, (struct pause){ .message = "restored from a backup" });
		json_array_append(paused, json_object_get(row, "name"));
	}
}

static void
add_name(const struct cell *column, void *list)
{
	json_array_append_new(list, value_bytes(column->p, column->n));
}

/* A page at a time, because SQLite sorts each in memory. */
static void
recount_stats(struct db *db)
{
	db_exec(db, "stats_clear", NULL);
	for (int64_t id = 1; (id = db_int(db, "id_above", ARGS(INT(id)), 0)); id += STATS_PAGE)
		db_exec(db, "stats_recount",
		    ARGS(INT(id), INT(id + STATS_PAGE - 1), INT(db->now - DAY)));
}

/* Makes the rows, which were another store's, fit to be run here. */
static json_t *
take_over(struct db *db, const json_t *header, bool resume, const char *user)
{
	const local_host_t *local = local_host_for(db);
	json_t *queues = json_array(), *schedules = json_array(), *hosts = json_array();
	json_t *result = json_pack("{so so so sO? sO?}", "paused_queues", queues,
	    "paused_schedules", schedules, "other_hosts", hosts, "backup_host",
	    json_object_get(header, "host"), "backup_time", json_object_get(header, "time"));

	json_object_set_new(result, "revoked_tokens", json_array());
	db_exec(db, "tally_clear", NULL);
	db_exec(db, "tally_recount", NULL);
	db_exec(db, "tags_of_all_add", NULL);
	recount_stats(db);
	set_int(result, "jobs", db_int(db, "tally_total", NULL, 0));
	continue_ids(db, header);
	db_exec(db, "boot_schedules_adopt",
	    ARGS(TEXT(local->node), TEXT(get_str(header, "node")), TEXT(local->host)));
	db_each(db, "hosts_awaited", ARGS(TEXT(local->host)), add_name, hosts);
	set_int(result, "stalled", stall_running_jobs(db));
	if (!resume) {
		pause_queues(db, user, queues);
		db_each(db, "schedules_pause_all", NULL, add_name, schedules);
		db_each(db, "tokens_delete_all", NULL, add_name,
		    json_object_get(result, "revoked_tokens"));
	}
	store_note_restored(db, get_str(header, "store_id"));
	/* As after a new connection, what the loop remembers of the store no longer holds. */
	db->news |= NEWS_SHARED | NEWS_CONNECTED;
	return result;
}

json_t *
restore_store(struct db *db, int fd, bool resume, const char *user, GError **err)
{
	struct archive archive;
	json_t *result = NULL;

	ASSERT_WRITER_THREAD();
	db_prolong(db, "drover restore");
	archive_begin_reading(&archive, fd);

	g_autoptr(json_t) header = read_header(&archive);

	if (!archive.error && lock_empty_store(db, &archive.error))
		load_beside_own_declarations(db, &archive);
	if (!archive.error)
		result = take_over(db, header, resume, user);
	*err = g_steal_pointer(&archive.error);
	archive_clear(&archive);
	return result;
}
