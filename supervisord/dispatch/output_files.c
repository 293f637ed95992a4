#include "supervisord/dispatch/output_files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "proto/files/dir.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/pool/leftovers.h"

/* A file younger than this may be of a job that the transaction cannot see yet. */
#define ORPHAN_AGE (30 * SECOND)

struct removal {
	struct op op;
	GArray *attempts; /* each job's last */
	json_t *answer;
};

static void
run_removal(struct db *db, struct op *op)
{
	const GArray *attempts = ((struct removal *)op)->attempts;
	g_autoptr(local_host_t) local = local_host_ref();

	for (guint i = 0; i < attempts->len; i++) {
		struct attempt_id last = g_array_index(attempts, struct attempt_id, i);

		for (int64_t n = 0; n < last.number * 2; n++) {
			g_autofree char *path = dir_output_path(
			    local->dir, last.job, n / 2 + 1, n % 2 ? "stderr" : "stdout");

			unlink(path);
		}
	}
}

/* The jobs are deleted even if this failed, and a later scan finds the files that it missed. */
static void
removal_done(struct op *op)
{
	g_clear_error(&op->error);
	op->result = ((struct removal *)op)->answer;
	g_array_unref(((struct removal *)op)->attempts);
}

void
output_files_remove(GArray *attempts, struct request *req, json_t *answer)
{
	static const struct op_type removal_op = { THREAD_READER, run_removal,
		.done = removal_done };
	struct removal *r = op_new(&removal_op, sizeof *r, req);

	r->attempts = attempts;
	r->answer = answer;
	op_post(&r->op);
}

struct orphan_scan {
	struct op op;
	GDir *folders;
	bool finished;
};

static bool scanning;

static bool
is_old_enough(const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0 && wall_now() - st.st_mtime * SECOND > ORPHAN_AGE;
}

static void
remove_orphans_in(struct db *db, const char *folder)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GHashTable) kept = g_hash_table_new(g_int64_hash, g_int64_equal);

	/* rmdir() removes only a folder that is empty. */
	if (!dir || (is_old_enough(folder) && rmdir(folder) == 0))
		return;
	for (const char *name; (name = g_dir_read_name(dir));) {
		g_array_append_vals(ids, &(int64_t){ g_ascii_strtoll(name, NULL, 10) }, 1);
		g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
	}

	g_autoptr(GArray) present = db_ids(db, "jobs_present", ARGS(IDS(ids->data, ids->len)));

	for (guint i = 0; i < present->len; i++)
		g_hash_table_add(kept, &g_array_index(present, int64_t, i));
	for (guint i = 0; i < ids->len && !db->fault; i++)
		if (g_array_index(ids, int64_t, i) > 0 &&
		    !g_hash_table_contains(kept, &g_array_index(ids, int64_t, i)) &&
		    is_old_enough(paths->pdata[i]))
			unlink(paths->pdata[i]);
}

/* One folder a turn, so that readers do not wait for the whole. */
static void
run_scan(struct db *db, struct op *op)
{
	struct orphan_scan *s = (struct orphan_scan *)op;
	g_autoptr(local_host_t) local = local_host_ref();
	g_autofree char *root = g_build_filename(local->dir, "output", NULL);

	if (!s->folders)
		s->folders = g_dir_open(root, 0, NULL);

	const char *name = s->folders ? g_dir_read_name(s->folders) : NULL;
	g_autofree char *folder = name ? g_build_filename(root, name, NULL) : NULL;

	s->finished = !name;
	if (name)
		remove_orphans_in(db, folder);
}

static void
scan_done(struct op *op)
{
	struct orphan_scan *s = (struct orphan_scan *)op;

	scanning = !op->error && !s->finished;
	if (scanning)
		op_post(op);
	else
		g_clear_pointer(&s->folders, g_dir_close);
}

void
output_files_remove_orphans(void)
{
	static const struct op_type scan_op = { THREAD_READER, run_scan, .done = scan_done };

	if (!scanning)
		op_post(op_new(&scan_op, sizeof(struct orphan_scan), NULL));
	scanning = true;
}

/* The highest number that a name in the folder starts with, or -1. */
static int64_t
highest_entry(const char *folder)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	int64_t highest = -1;

	for (const char *name; dir && (name = g_dir_read_name(dir));)
		if (g_ascii_isdigit(*name))
			highest = MAX(highest, g_ascii_strtoll(name, NULL, 10));
	return highest;
}

int64_t
output_files_highest_job(const char *dir)
{
	g_autofree char *root = g_build_filename(dir, "output", NULL);
	g_autofree char *last = g_strdup_printf("%s/%" PRId64, root, highest_entry(root));

	return MAX(highest_entry(last), 0);
}

/* Moves a file or a folder.  A folder is merged with one that is there, whose own files stay. */
static void
move_into(const char *from, const char *to)
{
	if (access(to, F_OK) < 0 && rename(from, to) == 0)
		return;

	g_autoptr(GDir) dir = g_dir_open(from, 0, NULL);

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		g_autofree char *entry = g_build_filename(from, name, NULL);
		g_autofree char *target = g_build_filename(to, name, NULL);

		move_into(entry, target);
	}
	rmdir(from);
}

static char *
aside_path(const char *dir, const char *label)
{
	g_autofree char *safe =
	    g_strcanon(g_strdup(label), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_');

	return g_strdup_printf("%s/" OUTPUT_ASIDE_PREFIX "%s", dir, safe);
}

static char *
if_it_exists(char *path)
{
	if (access(path, F_OK) < 0)
		g_clear_pointer(&path, g_free);
	return path;
}

char *
output_files_set_aside(const char *dir, const char *store_id)
{
	g_autofree char *root = g_build_filename(dir, "output", NULL);
	char *aside = aside_path(dir, store_id);

	/* Its entries are moved and not the folder, which may be a link. */
	if (highest_entry(root) >= 0 && (mkdir(aside, 0700) == 0 || errno == EEXIST)) {
		move_into(root, aside);
		mkdir(root, 0700);
	}
	return if_it_exists(aside);
}

void
output_files_bring_back(const char *dir, const char *store_id)
{
	g_autofree char *root = g_build_filename(dir, "output", NULL);
	g_autofree char *aside = aside_path(dir, store_id);

	move_into(aside, root);
}

static void
note_attempts(const struct cell *column, void *last_attempts)
{
	((int64_t *)last_attempts)[column[0].n % JOBS_PER_FOLDER] = column[1].n;
}

static void
set_aside_unknown_in(struct db *db, const char *folder, int64_t number, const char *aside)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	int64_t last_attempts[JOBS_PER_FOLDER] = { 0 }, first = number * JOBS_PER_FOLDER;

	db_each(db, "jobs_last_attempts", ARGS(INT(first), INT(first + JOBS_PER_FOLDER)),
	    note_attempts, last_attempts);
	for (const char *name; dir && !db->fault && (name = g_dir_read_name(dir));) {
		char *rest;
		int64_t job = g_ascii_strtoll(name, &rest, 10);

		if (*rest != '.' || job <= 0 ||
		    g_ascii_strtoll(rest + 1, NULL, 10) <= last_attempts[job % JOBS_PER_FOLDER])
			continue;

		g_autofree char *from = g_build_filename(folder, name, NULL);
		g_autofree char *to = g_build_filename(aside, name, NULL);

		mkdir(aside, 0700);
		if (rename(from, to) < 0)
			unlink(from);
	}
}

char *
output_files_set_aside_unknown(struct db *db, const char *dir)
{
	g_autofree char *root = g_build_filename(dir, "output", NULL);
	g_autofree char *label = g_strdup_printf("before-%.10s", time_text(wall_now()).s);
	g_autoptr(GDir) folders = g_dir_open(root, 0, NULL);
	char *aside = aside_path(dir, label);
	guint64 number;

	for (const char *name; folders && (name = g_dir_read_name(folders));) {
		g_autofree char *folder = g_build_filename(root, name, NULL);

		if (g_ascii_string_to_unsigned(
			name, 10, 0, INT64_MAX / JOBS_PER_FOLDER - 1, &number, NULL))
			set_aside_unknown_in(db, folder, (int64_t)number, aside);
	}
	return if_it_exists(aside);
}
