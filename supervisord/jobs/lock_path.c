/*
 * A request can wait for a look-up, and so it does, for up to TIME_LIMIT.  A tick is made inside a
 * transaction, which cannot.  It waits a moment, and is otherwise tried again later; the answer of
 * a slow look-up is kept for that next try.
 */
#include "supervisord/jobs/lock_path.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/job.h"
#include "supervisord/base/blocking.h"
#include "supervisord/base/thread.h"
#include "supervisord/jobs/local_host.h"

#define TIME_LIMIT (5 * SECOND)
#define BRIEF_WAIT 200
#define BRIEF_WAIT_IN_TROUBLE 5 /* so that many paths on a hung file system do not add up */

struct lookup {
	char *path;
	char *real; /* or NULL, and then error is an errno */
	int error;
	struct peer *peer; /* whose request waits for it, or NULL */
};

/* A path for which a brief wait was not enough. */
struct slow_path {
	int64_t asked_at, answered_at;
	char *real;
	int error;
};

struct held_request {
	struct request *req;
	method_fn *method;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *slow_paths; /* by path, under the mutex */
static _Atomic int64_t in_trouble_until;

/* For the loop. */
static GHashTable *held; /* by peer: a queue of requests, of which the first has a look-up */
static const struct lookup *prepared;

static char *
resolve(const char *path)
{
	char *real = realpath(path, NULL);

	if (real || errno != ENOENT)
		return real;

	g_autofree char *trimmed = g_strdup(path);

	for (size_t n = strlen(trimmed); n > 1 && trimmed[n - 1] == '/'; n--)
		trimmed[n - 1] = '\0';

	g_autofree char *above = g_path_get_dirname(trimmed), *last = g_path_get_basename(trimmed);
	g_autofree char *base = resolve(above), *target = g_file_read_link(trimmed, NULL);

	if (!base)
		return NULL;
	if (!target)
		return g_canonicalize_filename(last, base);

	g_autofree char *followed =
	    g_build_filename(g_path_is_absolute(target) ? "/" : base, target, NULL);

	return resolve(followed);
}

static void
run_lookup(void *arg)
{
	struct lookup *l = arg;

	l->real = resolve(l->path);
	l->error = errno;
	pthread_mutex_lock(&mutex);

	struct slow_path *slow = slow_paths ? g_hash_table_lookup(slow_paths, l->path) : NULL;

	if (slow) {
		g_free(slow->real);
		*slow =
		    (struct slow_path){ slow->asked_at, steady_now(), g_strdup(l->real), l->error };
	}
	pthread_mutex_unlock(&mutex);
}

static struct lookup *
lookup_new(const char *path, struct peer *peer)
{
	struct lookup *l = g_new(struct lookup, 1);

	*l = (struct lookup){ .path = g_strdup(path), .peer = peer };
	return l;
}

static void
lookup_free(void *arg)
{
	struct lookup *l = arg;

	g_free(l->path);
	g_free(l->real);
	g_free(l);
}

static void on_looked_up(void *arg, const GError *error);

static const struct blocking_type lookup_call = { run_lookup, on_looked_up, lookup_free };

static char *
copy_answer(const char *path, const char *real, int error, GError **err)
{
	if (!real)
		fail(err, ERR_INVALID, "--lock-path %s: %s", path, g_strerror(error));
	return g_strdup(real);
}

static GError *
explain(const char *path, const GError *why)
{
	return g_error_new(why->domain, why->code, "--lock-path %s: %s%s", path, why->message,
	    why->code == ERR_TIMEOUT ? "; check its file system, or use --lock with a name" : "");
}

static void
slow_path_free(void *arg)
{
	g_free(((struct slow_path *)arg)->real);
	g_free(arg);
}

/* Returns false if no recent answer is kept for the path. */
static bool
take_late_answer(const char *path, char **real, GError **err)
{
	pthread_mutex_lock(&mutex);

	const struct slow_path *slow = slow_paths ? g_hash_table_lookup(slow_paths, path) : NULL;
	bool answered = slow && slow->answered_at;
	bool recent = answered && steady_now() - slow->answered_at < TIME_LIMIT;

	if (recent)
		*real = copy_answer(path, slow->real, slow->error, err);
	if (answered)
		g_hash_table_remove(slow_paths, path);
	pthread_mutex_unlock(&mutex);
	return recent;
}

/* Returns for how long the path has now given no answer. */
static int64_t
note_slow_path(const char *path)
{
	int64_t now = steady_now();

	in_trouble_until = now + SECOND;
	pthread_mutex_lock(&mutex);
	if (!slow_paths)
		slow_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, slow_path_free);

	struct slow_path *slow = g_hash_table_lookup(slow_paths, path);

	if (!slow) {
		slow = g_memdup2(&(struct slow_path){ .asked_at = now }, sizeof *slow);
		g_hash_table_insert(slow_paths, g_strdup(path), slow);
	}

	int64_t waited = now - slow->asked_at;

	pthread_mutex_unlock(&mutex);
	return waited;
}

static char *
resolve_briefly(const char *path, GError **err)
{
	g_autoptr(GError) why = NULL;
	struct lookup *l = lookup_new(path, NULL);
	struct blocking *call = blocking_wait(&lookup_call, path,
	    steady_now() < in_trouble_until ? BRIEF_WAIT_IN_TROUBLE : BRIEF_WAIT, l, &why);
	char *real = why ? NULL : copy_answer(path, l->real, l->error, err);

	blocking_release(call);
	if (why && note_slow_path(path) < TIME_LIMIT)
		g_set_error(err, G_FILE_ERROR, G_FILE_ERROR_AGAIN,
		    "--lock-path %s: its file system is slow to answer; try again", path);
	else if (why)
		g_propagate_error(err, explain(path, why));
	return real;
}

char *
lock_path_resolve(const char *path, GError **err)
{
	char *real = NULL;

	if (current_thread == THREAD_LOOP && prepared && strcmp(prepared->path, path) == 0)
		return copy_answer(path, prepared->real, prepared->error, err);
	return take_late_answer(path, &real, err) ? real : resolve_briefly(path, err);
}

bool
lock_path_is_pending(const GError *err)
{
	return g_error_matches(err, G_FILE_ERROR, G_FILE_ERROR_AGAIN);
}

static const char *
path_of(const json_t *spec)
{
	const char *path = get_str(spec, "lock_path"), *task = job_task(spec);

	if (path || !task || job_has_rival(spec, "lock_path"))
		return path;
	return get_str(json_object_get(local_host()->tasks, task), "lock_path");
}

/* Serves a client's held requests, up to the next that needs a look-up. */
static void
serve_held(struct peer *peer, GQueue *queue)
{
	for (struct held_request *h; (h = g_queue_peek_head(queue));) {
		const char *path = path_of(h->req->args);

		if (path) {
			blocking_call(&lookup_call, path, TIME_LIMIT, lookup_new(path, peer));
			return;
		}
		h->method(h->req);
		g_free(g_queue_pop_head(queue));
	}
	g_hash_table_remove(held, peer);
}

static void
on_looked_up(void *arg, const GError *error)
{
	const struct lookup *l = arg;
	GQueue *queue = g_hash_table_lookup(held, l->peer);
	g_autofree struct held_request *h = g_queue_pop_head(queue);

	if (error) {
		g_autoptr(GError) why = explain(l->path, error);

		h->req->answer(h->req, NULL, why);
	} else {
		prepared = l;
		h->method(h->req);
		prepared = NULL;
	}
	serve_held(l->peer, queue);
}

void
lock_path_prepare(struct request *req, method_fn *method)
{
	ASSERT_LOOP_THREAD();
	if (!held)
		held = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);

	GQueue *queue = g_hash_table_lookup(held, req->peer);

	if (!queue && !path_of(req->args)) {
		method(req);
		return;
	}
	if (!queue)
		g_hash_table_insert(held, req->peer, queue = g_queue_new());
	g_queue_push_tail(
	    queue, g_memdup2(&(struct held_request){ req, method }, sizeof(struct held_request)));
	if (queue->length == 1)
		serve_held(req->peer, queue);
}
