/*
 * The note has the store's id and the highest job id seen in it.  Another id means that the store
 * was lost or changed, and a lower highest id that an older copy was put back.  Either way:
 *
 *  - An empty or older store skips the ids that were given out, so that an id in the audit log, in
 *    output/ or in a client's records means one job.
 *  - Output that is not of this store's attempts is moved aside, and never deleted.
 *  - The log, the audit log, start and doctor say what happened.
 *
 * The note is not flushed, and may be a second behind.  It is never ahead, since it holds only what
 * was committed, so it raises no false alarm.
 */
#include "supervisord/dispatch/store_note.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/url.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/host_rename.h"
#include "supervisord/dispatch/output_files.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define NOTE_FILE "drover.last"

/* In a shared store, others may have used this many ids since the note was written. */
#define SHARED_ID_MARGIN 10000

struct note {
	char *store_id, *store; /* NULL if there is no note */
	int64_t highest_id;
	int64_t unfinished, schedules; /* at the last clean stop, or -1 */
	char *node;
	int64_t inode;	  /* of the directory */
	GPtrArray *hosts; /* the host's name, after any former ones that jobs may still have */
};

struct check {
	struct op op;
	char *store_id, *warning;
	const char *reason;
	int64_t highest_id;
};

struct update {
	struct op op;
	bool last;
	int64_t highest_id, unfinished, schedules;
};

/* The writer reads it while a check is posted, and the loop leaves it alone for that time. */
static struct note note;
static char *this_store, *warning;
static bool checked, checking, check_again, updating;
static _Atomic bool restored; /* since the warning, which that has dealt with */

static char *
note_path(void)
{
	return g_build_filename(local_host()->dir, NOTE_FILE, NULL);
}

static void
replace(char **text, const char *with)
{
	char *copy = g_strdup(with);

	g_free(*text);
	*text = copy;
}

static void
read_note(void)
{
	g_autofree char *path = note_path();
	g_autoptr(json_t) file = json_load_file(path, JSON_DISABLE_EOF_CHECK, NULL);
	bool whole = get_str(file, "store_id") && get_str(file, "store") && get_str(file, "node");
	const json_t *map = whole ? file : NULL;
	json_t *name;
	size_t i;

	note = (struct note){ g_strdup(get_str(map, "store_id")), g_strdup(get_str(map, "store")),
		get_int(map, "highest_id", 0), get_int(map, "unfinished", -1),
		get_int(map, "schedules", -1), g_strdup(get_str(map, "node")),
		get_int(map, "inode", 0), g_ptr_array_new_with_free_func(g_free) };
	json_array_foreach (json_object_get(map, "hosts"), i, name)
		if (json_is_string(name))
			g_ptr_array_add(note.hosts, g_strdup(json_string_value(name)));
}

/* It is not truncated first, which would need a new block and leave it empty meanwhile. */
static void
write_note(void)
{
	g_autofree char *path = note_path();
	g_autoptr(GString) text = g_string_new(NULL);
	json_t *hosts = json_array();
	g_autoptr(json_t) map = json_pack("{ss so sI sI sI ss sI so}", "store_id", note.store_id,
	    "store", value_str(note.store), "highest_id", (json_int_t)note.highest_id, "unfinished",
	    (json_int_t)note.unfinished, "schedules", (json_int_t)note.schedules, "node", note.node,
	    "inode", (json_int_t)note.inode, "hosts", hosts);
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	for (guint i = 0; i < note.hosts->len; i++)
		json_array_append_new(hosts, value_str(note.hosts->pdata[i]));
	value_dump(text, map);
	g_string_append_c(text, '\n');
	if (fd < 0)
		return;
	if (write(fd, text->str, text->len) == (ssize_t)text->len)
		(void)!ftruncate(fd, (off_t)text->len);
	close(fd);
}

static const char *
what_was_in_it(struct db *db)
{
	if (note.unfinished < 0)
		return db_printf(db, "jobs up to id %" PRId64, note.highest_id);
	return db_printf(db, "%" PRId64 " unfinished job%s and %" PRId64 " schedule%s",
	    note.unfinished, plural(note.unfinished), note.schedules, plural(note.schedules));
}

static const char *
where_output_is(struct db *db, char *moved_to)
{
	db_keep(db, moved_to, g_free);
	return moved_to ? db_printf(db, "; their output is now in %s", moved_to) : "";
}

static void
skip_used_ids(struct db *db, int64_t highest)
{
	db_exec(db, "ids_advance", ARGS(INT(highest + (db->shared ? SHARED_ID_MARGIN : 0))));
}

static void
on_another_store(struct db *db, struct check *c, const char *dir, int64_t last_id)
{
	bool lost = strcmp(note.store, this_store) == 0;
	const char *output = where_output_is(db, output_files_set_aside(dir, note.store_id));
	g_autofree char *rescued = g_build_filename(dir, "drover.db.rescued", NULL);
	const char *advice = access(rescued, F_OK) == 0 && !db->shared ?
	    db_printf(db, "stop, and put %s in its place", rescued) :
	    "put it back or restore a backup";

	output_files_bring_back(dir, c->store_id);
	if (lost && last_id == 0 && note.highest_id > 0)
		skip_used_ids(db, note.highest_id);
	if (note.unfinished == 0 && note.schedules == 0 && note.highest_id == 0)
		return;
	c->reason = lost ? "store_lost" : "store_changed";
	c->warning = lost ?
	    g_strdup_printf("%s was %s since it was last used, when it held %s%s; to have them "
			    "again, %s",
		this_store, last_id == 0 ? "deleted or emptied" : "replaced by another store",
		what_was_in_it(db), output, advice) :
	    g_strdup_printf("the store is now %s, and %s are left behind in %s%s; to move them, "
			    "see backup and restore in droverctl(1)",
		this_store, what_was_in_it(db), note.store, output);
}

static void
on_older_store(struct db *db, struct check *c, const char *dir, int64_t last_id, int64_t highest)
{
	skip_used_ids(db, highest);
	c->reason = "store_older";
	c->warning =
	    g_strdup_printf("%s is older than it was when last used: it lacks jobs %" PRId64
			    " to %" PRId64 "%s; jobs that ended since may run again",
		this_store, last_id + 1, highest,
		where_output_is(db, output_files_set_aside_unknown(db, dir)));
}

static void
check_clear(struct op *op)
{
	struct check *c = (struct check *)op;

	g_clear_pointer(&c->store_id, g_free);
	g_clear_pointer(&c->warning, g_free);
}

static void
run_check(struct db *db, struct op *op)
{
	struct check *c = (struct check *)op;
	const char *dir = local_host_for(db)->dir;
	g_autoptr(json_t) meta = db_row(db, "store_id", NULL);
	/* Read first: what is on disk by now was committed before the store is asked. */
	int64_t highest = MAX(note.highest_id, output_files_highest_job(dir));
	int64_t last_id = db_int(db, "last_id", NULL, 0);

	check_clear(op);
	if (db->fault)
		return;
	c->store_id = g_strdup(meta ? get_str(meta, "id") : "drover");
	c->highest_id = note.highest_id;
	if (note.store_id && strcmp(note.store_id, c->store_id) != 0) {
		on_another_store(db, c, dir, last_id);
		c->highest_id = 0;
	} else if (last_id < highest) {
		on_older_store(db, c, dir, last_id, highest);
	}
}

static void
forget_former_hosts(void)
{
	g_ptr_array_remove_range(note.hosts, 0, note.hosts->len - 1);
	if (!checking)
		write_note();
}

/* A copy of the directory takes nothing over from the original, unless it has its own store. */
static void
follow_host_name(bool same_store)
{
	struct stat st = { 0 };
	guint index;

	stat(local_host()->dir, &st);
	if (!same_store || (store_is_shared() && note.inode != (int64_t)st.st_ino)) {
		g_ptr_array_set_size(note.hosts, 0);
		replace(&note.node, local_host()->node);
	}
	if (g_ptr_array_find_with_equal_func(note.hosts, local_host()->host, g_str_equal, &index))
		g_ptr_array_remove_index(note.hosts, index);
	if (note.hosts->len > 0 || strcmp(note.node, local_host()->node) != 0)
		host_rename_start(note.hosts, note.node, forget_former_hosts);
	g_ptr_array_add(note.hosts, g_strdup(local_host()->host));
	replace(&note.node, local_host()->node);
	note.inode = (int64_t)st.st_ino;
}

static void
check_done(struct op *op)
{
	struct check *c = (struct check *)op;

	checking = false;
	if (op->error)
		return;
	if (c->warning) {
		replace(&warning, c->warning);
		restored = false;
		log_warn("%s", warning);
		audit(AUDIT_SUPERVISOR, "health_warn", NULL,
		    A_FIELDS(A_STR("reason", c->reason), A_STR("message", warning)));
	}
	if (!checked)
		follow_host_name(g_strcmp0(note.store_id, c->store_id) == 0 ||
		    (note.store_id && !store_is_shared()));
	checked = true;
	replace(&note.store_id, c->store_id);
	replace(&note.store, this_store);
	note.highest_id = c->highest_id;
	note.unfinished = note.schedules = -1;
	write_note();
	if (check_again)
		store_note_check();
	else
		store_note_update(false);
}

void
store_note_check(void)
{
	static const struct op_type check_op = { THREAD_WRITER, run_check, .done = check_done,
		.clear = check_clear, .activity = "comparing the store with " NOTE_FILE,
		.rank = RANK_RESULT, .retry_forever = true };

	check_again = checking;
	if (!checking)
		op_post(op_new(&check_op, sizeof(struct check), NULL));
	checking = true;
}

static void
run_update(struct db *db, struct op *op)
{
	struct update *u = (struct update *)op;

	u->highest_id = db_int(db, "job_highest", NULL, 0);
	u->unfinished = u->last ? db_int(db, "unfinished_count", NULL, 0) : -1;
	u->schedules = u->last ? db_int(db, "schedule_count", NULL, 0) : -1;
}

static void
update_done(struct op *op)
{
	const struct update *u = (struct update *)op;
	g_autofree char *path = note_path();

	updating = false;
	if (op->error || checking ||
	    (!u->last && u->highest_id <= note.highest_id && access(path, F_OK) == 0))
		return;
	note.highest_id = MAX(note.highest_id, u->highest_id);
	note.unfinished = u->unfinished;
	note.schedules = u->schedules;
	write_note();
}

void
store_note_update(bool last)
{
	static const struct op_type update_op = { THREAD_WRITER, run_update, .done = update_done };

	if (!checked || store_error() || (updating && !last))
		return;

	struct update *u = op_new(&update_op, sizeof *u, NULL);

	u->last = last;
	updating = true;
	op_post(&u->op);
}

bool
store_note_is_checked(void)
{
	return checked;
}

const char *
store_note_warning(void)
{
	return restored ? NULL : warning;
}

void
store_note_restored(struct db *db, const char *store_id)
{
	if (db->fault || !store_id)
		return;
	output_files_bring_back(local_host_for(db)->dir, store_id);
	restored = true;
}

void
store_note_open(const char *url)
{
	this_store = url ? url_redact_password(url) : g_strdup("drover.db");
	read_note();
}

void
store_note_close(void)
{
	g_free(note.store_id);
	g_free(note.store);
	g_free(note.node);
	g_ptr_array_unref(note.hosts);
	g_free(this_store);
	g_clear_pointer(&warning, g_free);
}
