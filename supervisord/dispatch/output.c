#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/files/dir.h"
#include "supervisord/dispatch/output.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/store/job.h"

#define CHUNK (512 << 10)
/* A file younger than this may be of a job that the transaction cannot see yet. */
#define SETTLED (30 * SECOND)

static const struct stream {
	const char *name, *offset, *skipped, *bytes;
} streams[] = {
	{ "stdout", "stdout_offset", "stdout_skipped", "stdout_bytes" },
	{ "stderr", "stderr_offset", "stderr_skipped", "stderr_bytes" },
};

static json_t *
read_chunk(const char *path, int64_t offset, int64_t most)
{
	int fd = most > 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	if (fd < 0)
		return NULL;

	g_autofree char *buf = g_malloc(most);
	ssize_t n = pread(fd, buf, most, offset);

	close(fd);
	return n > 0 ? value_bytes(buf, n) : NULL;
}

/* From this host's file as far as that goes, and then from the tail in the store. */
static void
read_stream(
    json_t *answer, const struct stream *s, const char *path, const json_t *ended, int64_t offset)
{
	const json_t *tail = json_object_get(ended, s->name);
	int64_t total = get_int(ended, s->bytes, -1), skipped = 0;
	int64_t tail_start = total - (int64_t)json_string_length(tail);
	json_t *chunk = read_chunk(path, offset, total < 0 ? CHUNK : MIN(total - offset, CHUNK));

	if (!chunk && offset < total) {
		skipped = MAX(tail_start - offset, 0);
		offset += skipped;
		chunk = offset < total ?
		    value_bytes(json_string_value(tail) + (offset - tail_start), total - offset) :
		    NULL;
	}
	offset += (int64_t)json_string_length(chunk);
	if (offset < total || json_string_length(chunk) == CHUNK)
		set_bool(answer, "more", true);
	json_object_set_new(answer, s->name, chunk ? chunk : value_str(""));
	set_int(answer, s->offset, offset);
	set_int(answer, s->skipped, skipped);
}

static void
run_logs(struct db *db, struct op *op)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const json_t *args = op->req->args;
	const struct job *job = job_read(db, get_int(args, "id", 0));

	if (!job) {
		no_such_job(get_int(args, "id", 0), &op->error);
		return;
	}

	int64_t number = get_int(args, "attempt", job->attempt);

	if (number > job->attempt) {
		fail(&op->error, ERR_NOT_FOUND,
		    "job %" PRId64 " has no attempt %" PRId64 "; it has had %" PRId64, job->id,
		    number, job->attempt);
		return;
	}

	g_autoptr(json_t) ended = db_row(db, "attempt_output", ARGS(INT(job->id), INT(number)));
	const char *host = ended ? get_str(ended, "host") : job->ran_on;
	bool running = number > 0 && !ended, partial = running;

	op->result = json_pack("{sI ss sI sb ss? sb}", "id", (json_int_t)job->id, "state",
	    job_state_names[job->state], "attempt", (json_int_t)number, "running", running, "host",
	    host, "more", false);
	for (const struct stream *s = streams; s < streams + G_N_ELEMENTS(streams); s++) {
		g_autofree char *path = dir_output_path(local->dir, job->id, number, s->name);

		read_stream(op->result, s, path, ended, get_int(args, s->offset, 0));
		partial |=
		    get_int(op->result, s->skipped, 0) > 0 || get_int(ended, s->bytes, 0) < 0;
	}
	set_bool(
	    op->result, "elsewhere", db->shared && partial && g_strcmp0(host, local->host) != 0);
}

void
queue_logs(struct request *req)
{
	static const struct op_type logs_op = { THREAD_READER, run_logs };

	op_post_new(&logs_op, req);
}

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
			g_autofree char *path =
			    dir_output_path(local->dir, last.job, n / 2 + 1, streams[n % 2].name);

			unlink(path);
		}
	}
}

/* The jobs are gone whatever became of this; a later sweep finds what it missed. */
static void
removal_done(struct op *op)
{
	g_clear_error(&op->error);
	op->result = ((struct removal *)op)->answer;
	g_array_unref(((struct removal *)op)->attempts);
}

void
output_remove(GArray *attempts, struct request *req, json_t *answer)
{
	static const struct op_type removal_op = { THREAD_READER, run_removal,
		.done = removal_done };
	struct removal *r = op_new(&removal_op, sizeof *r, req);

	r->attempts = attempts;
	r->answer = answer;
	op_post(&r->op);
}

struct sweep {
	struct op op;
	GDir *folders;
	bool finished;
};

static bool sweeping;

static bool
is_settled(const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0 && wall_now() - st.st_mtime * SECOND > SETTLED;
}

static void
sweep_folder(struct db *db, const char *folder)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GHashTable) kept = g_hash_table_new(g_int64_hash, g_int64_equal);

	/* Only an empty one goes. */
	if (!dir || (is_settled(folder) && rmdir(folder) == 0))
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
		    is_settled(paths->pdata[i]))
			unlink(paths->pdata[i]);
}

/* One folder a turn, so that readers do not wait for the whole. */
static void
run_sweep(struct db *db, struct op *op)
{
	struct sweep *s = (struct sweep *)op;
	g_autoptr(local_host_t) local = local_host_ref();
	g_autofree char *root = g_build_filename(local->dir, "output", NULL);

	if (!s->folders)
		s->folders = g_dir_open(root, 0, NULL);

	const char *name = s->folders ? g_dir_read_name(s->folders) : NULL;
	g_autofree char *folder = name ? g_build_filename(root, name, NULL) : NULL;

	s->finished = !name;
	if (name)
		sweep_folder(db, folder);
}

static void
sweep_done(struct op *op)
{
	struct sweep *s = (struct sweep *)op;

	sweeping = !op->error && !s->finished;
	if (sweeping)
		op_post(op);
	else
		g_clear_pointer(&s->folders, g_dir_close);
}

void
output_sweep(void)
{
	static const struct op_type sweep_op = { THREAD_READER, run_sweep, .done = sweep_done };

	if (!sweeping)
		op_post(op_new(&sweep_op, sizeof(struct sweep), NULL));
	sweeping = true;
}
