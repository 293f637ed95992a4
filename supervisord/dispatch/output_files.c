#include "supervisord/dispatch/output_files.h"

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
