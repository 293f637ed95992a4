#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/base/log.h"
#include "supervisord/store/batch.h"

/* A batch ends at this many light ops, so that the loop and the store work side by side. */
#define BATCH_MAX 4000
#define HEAVY 20
#define CROWD 50 /* fewer are not worth a commit of their own */
#define SPARE_REST (30 * SECOND)

struct thread {
	struct runner runner;
	GThread *thread; /* started by its first op */
	int bell;
	GQueue staged; /* the loop's own */
	GQueue inbox;  /* under the mutex */
	char *trouble; /* the loop's own */
};

static struct {
	const struct backend *backend;
	struct place place;
	const struct store_hooks *hooks;
	struct thread threads[STORE_THREADS];
	struct event *flusher, *receiver;
	size_t posted, writing, spared; /* each are among those before */
	int64_t spare_at; /* steady: having failed, the spare line is left alone until then */
	bool closing;

	pthread_mutex_t mutex; /* not a GMutex, which ThreadSanitizer cannot see */
	GQueue outbox;
	int bell;
} store = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static void
ring(int bell)
{
	eventfd_write(bell, 1);
}

static void
silence(int bell)
{
	eventfd_t count;

	eventfd_read(bell, &count);
}

static void
splice_onto(GQueue *to, GQueue *from)
{
	if (!from->head)
		return;
	from->head->prev = to->tail;
	*(to->tail ? &to->tail->next : &to->head) = from->head;
	to->tail = from->tail;
	to->length += from->length;
	g_queue_init(from);
}

/* On the store's threads. */

static void
deliver(struct delivery *d)
{
	pthread_mutex_lock(&store.mutex);
	g_queue_push_tail(&store.outbox, d);
	pthread_mutex_unlock(&store.mutex);
	ring(store.bell);
}

static bool
rest(int64_t ms)
{
	return poll(&(struct pollfd){ store.place.quit_fd, POLLIN }, 1, (int)ms) <= 0;
}

/* Only the writer's ops share a transaction; a slow read must not hold back a quick one's answer.
 */
static void
take(struct thread *t, GQueue *ops)
{
	int room = t->runner.db->writer ? BATCH_MAX : 1;
	GQueue ranks[RANK_CLAIM - RANK_RESULT + 1] = { 0 };

	pthread_mutex_lock(&store.mutex);
	if (steady_now() >= t->runner.later_at)
		for (GList *link; (link = g_queue_pop_tail_link(&t->runner.later));)
			g_queue_push_head_link(&t->inbox, link);
	for (GList *link; room > 0 && (link = g_queue_pop_head_link(&t->inbox));) {
		const struct op *op = link->data;

		room -= op->cheap ? 1 : HEAVY;
		g_queue_push_tail_link(&ranks[op->type->rank - RANK_RESULT], link);
	}
	pthread_mutex_unlock(&store.mutex);
	for (size_t i = 0; i < G_N_ELEMENTS(ranks); i++)
		splice_onto(ops, &ranks[i]);
}

static void
move_chosen(GQueue *to, GQueue *from, bool (*chosen)(const struct op *))
{
	for (GList *link = from->head, *next; link; link = next) {
		next = link->next;
		if (!chosen(link->data))
			continue;
		g_queue_unlink(from, link);
		g_queue_push_tail_link(to, link);
	}
}

static void
withdraw(struct runner *r, bool (*chosen)(const struct op *), GQueue *ops)
{
	move_chosen(ops, &r->later, chosen);
	pthread_mutex_lock(&store.mutex);
	move_chosen(ops, &store.threads[r->line].inbox, chosen);
	pthread_mutex_unlock(&store.mutex);
}

static void
hear(struct runner *r)
{
	unsigned news = r->db->shared ? r->db->backend->hear(r->db) : 0;

	if (news)
		deliver(g_memdup2(
		    &(struct delivery){ .news = news, .heard = true }, sizeof(struct delivery)));
}

/* False when the store is closing. */
static bool
idle(struct thread *t)
{
	struct runner *r = &t->runner;
	struct pollfd fds[] = { { store.place.quit_fd, POLLIN }, { t->bell, POLLIN },
		{ r->db->shared ? r->db->backend->news_fd(r->db) : -1, POLLIN } };

	poll(fds, G_N_ELEMENTS(fds),
	    g_queue_is_empty(&r->later) ? -1 : (int)MAX(r->later_at - steady_now(), 0));
	if (fds[1].revents)
		silence(t->bell);
	return !fds[0].revents;
}

static void *
serve(void *arg)
{
	struct thread *t = arg;

	current_thread = (int)t->runner.line;
	for (;;) {
		GQueue ops = G_QUEUE_INIT;

		take(t, &ops);

		bool worked = ops.length > 0;

		batch_run(&t->runner, &ops);
		hear(&t->runner);
		if (worked ? __atomic_load_n(&store.closing, __ATOMIC_RELAXED) : !idle(t))
			return NULL;
	}
}

/* On the loop's thread. */

void *
op_new(const struct op_type *type, size_t size, struct request *req)
{
	struct op *op = g_malloc0(size);

	op->type = type;
	op->req = req;
	op->link.data = op;
	return op;
}

void
op_post(struct op *op)
{
	op->posted = true;
	op->posted_at = steady_now();
	op->isolated = op->offloaded = false;
	store.posted++;
	store.writing += op->type->thread == THREAD_WRITER;
	g_queue_push_tail_link(&store.threads[op->type->thread].staged, &op->link);
	store_flush_soon();
}

void
op_post_new(const struct op_type *type, struct request *req)
{
	op_post(op_new(type, sizeof(struct op), req));
}

void
op_hold(struct op *op)
{
	op->posted = true;
}

void
op_finish(struct op *op)
{
	if (op->type->clear)
		op->type->clear(op);
	if (op->req)
		op->req->answer(
		    op->req, op->error ? NULL : g_steal_pointer(&op->result), op->error);
	json_decref(op->result);
	g_clear_error(&op->error);
	g_free(op);
}

static void
op_end(struct op *op, enum store_thread line)
{
	op->posted = false;
	store.posted--;
	store.writing -= op->type->thread == THREAD_WRITER;
	store.spared -= line == THREAD_RESULTS;
	if (line == THREAD_RESULTS && op->error) {
		store.spare_at = steady_now() + SPARE_REST;
		op->may_offload = false;
		op_post(op);
	} else if (op->type->done) {
		op->type->done(op);
	}
	if (!op->posted)
		op_finish(op);
}

static void
note_health(const struct delivery *d)
{
	bool was_well = !store_error();

	if (d->line == THREAD_RESULTS && d->trouble && !store.threads[THREAD_RESULTS].trouble)
		log_warn(
		    "the store's spare connection failed, which costs only speed: %s", d->trouble);
	g_free(store.threads[d->line].trouble);
	store.threads[d->line].trouble = g_strdup(d->trouble);
	if (was_well && store_error())
		log_warn("the store is unavailable: %s", store_error());
	else if (!was_well && !store_error())
		log_info("the store is back");
	if (was_well != !store_error())
		audit(AUDIT_SUPERVISOR, was_well ? "health_error" : "store_recovered", NULL,
		    A_FIELDS(A_STR("reason", was_well ? "store_unavailable" : NULL),
			A_STR("error", store_error())));
}

static void
on_bell(evutil_socket_t fd, short what, void *arg)
{
	silence(store.bell);
	pthread_mutex_lock(&store.mutex);

	GQueue arrived = store.outbox;

	g_queue_init(&store.outbox);
	pthread_mutex_unlock(&store.mutex);
	for (struct delivery *d; (d = g_queue_pop_head(&arrived)); g_free(d)) {
		if (d->has_health)
			note_health(d);
		/* First, so that whoever is answered can find the line. */
		if (d->audit) {
			audit_write(d->audit);
			audit_lines_free(d->audit);
		}
		for (GList *link; (link = g_queue_pop_head_link(&d->ops));)
			op_end(link->data, d->line);
		if (!store.closing)
			store.hooks->news(d->news, !d->heard);
		g_free(d->trouble);
	}
}

static void
start_thread(struct thread *t)
{
	static const char *const names[] = { "store-writer", "store-reader", "store-pulse",
		"store-spare" };
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	t->thread = g_thread_try_new(names[t->runner.line], serve, t, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!t->thread)
		log_warn("cannot start a thread for the store; raise ulimit -u");
}

static bool
is_spare(const struct op *op)
{
	return op->may_offload;
}

static bool
spare_is_ready(void)
{
	struct thread *t = &store.threads[THREAD_RESULTS];

	if (steady_now() < store.spare_at)
		return false;
	if (!t->thread)
		start_thread(t);
	if (!t->thread)
		store.spare_at = steady_now() + SPARE_REST;
	return t->thread != NULL;
}

/* When the spare line is behind, the writer does the work, and so claims no more than is stored. */
static void
share_load(void)
{
	GQueue *staged = &store.threads[THREAD_WRITER].staged;
	size_t n = 0;

	if (!store_is_shared() || store.spared >= BATCH_MAX)
		return;
	for (const GList *l = staged->head; l; l = l->next)
		n += is_spare(l->data);
	if (n < CROWD || !spare_is_ready())
		return;
	for (const GList *l = staged->head; l; l = l->next)
		((struct op *)l->data)->offloaded = is_spare(l->data);
	move_chosen(&store.threads[THREAD_RESULTS].staged, staged, is_spare);
	store.spared += n;
}

static void
on_flush(evutil_socket_t fd, short what, void *arg)
{
	store.hooks->flushing();
	share_load();
	for (struct thread *t = store.threads; t < store.threads + STORE_THREADS; t++) {
		if (g_queue_is_empty(&t->staged))
			continue;
		pthread_mutex_lock(&store.mutex);
		splice_onto(&t->inbox, &t->staged);
		pthread_mutex_unlock(&store.mutex);
		if (!t->thread)
			start_thread(t);
		ring(t->bell);
	}
}

struct event_base *
store_loop(void)
{
	return event_get_base(store.receiver);
}

void
store_flush_soon(void)
{
	if (store.flusher)
		event_active(store.flusher, EV_TIMEOUT, 0);
}

bool
store_open(struct event_base *base, const char *dir, const char *url, const char *node,
    const struct store_hooks *hooks, GError **err)
{
	store.backend = url ? &postgres_backend : &sqlite_backend;
	store.place = (struct place){ g_strdup(dir), g_strdup(url), g_strdup(node),
		eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	store.hooks = hooks;
	store.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	store.flusher = event_new(base, -1, 0, on_flush, NULL);
	store.receiver = event_new(base, store.bell, EV_READ | EV_PERSIST, on_bell, NULL);
	event_add(store.receiver, NULL);
	for (enum store_thread line = 0; line < STORE_THREADS; line++) {
		store.threads[line].bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		store.threads[line].runner =
		    (struct runner){ db_new(store.backend, &store.place, line), line,
			    .deliver = deliver, .rest = rest, .withdraw = withdraw };
	}

	struct runner *writer = &store.threads[THREAD_WRITER].runner;

	store.backend->connect(writer->db);
	if (writer->db->fault == FAULT_REFUSED) {
		fail(err, ERR_STORE_UNAVAILABLE, "%s", writer->db->why);
		store_close();
		return false;
	}
	writer->troubled = writer->db->fault != FAULT_NONE;
	note_health(&(struct delivery){ .line = THREAD_WRITER, .trouble = writer->db->why });
	return true;
}

static void
fail_pending(struct thread *t)
{
	splice_onto(&t->inbox, &t->runner.later);
	splice_onto(&t->inbox, &t->staged);
	for (GList *link; (link = g_queue_pop_head_link(&t->inbox));) {
		struct op *op = link->data;

		g_clear_error(&op->error);
		fail(&op->error, ERR_STORE_UNAVAILABLE,
		    "the supervisor is stopping; try again when it is back");
		op_end(op, t->runner.line);
	}
}

static struct thread *
with_pending(void)
{
	for (struct thread *t = store.threads; t < store.threads + STORE_THREADS; t++)
		if (t->inbox.head || t->runner.later.head || t->staged.head)
			return t;
	return NULL;
}

void
store_close(void)
{
	__atomic_store_n(&store.closing, true, __ATOMIC_RELAXED);
	ring(store.place.quit_fd);
	for (struct thread *t = store.threads; t < store.threads + STORE_THREADS; t++)
		if (t->thread)
			g_thread_join(t->thread);
	g_clear_pointer(&store.flusher, event_free);
	on_bell(store.bell, EV_READ, NULL);
	for (struct thread *t; (t = with_pending());)
		fail_pending(t);
	/* The writer last, since on SQLite the last connection checkpoints. */
	for (struct thread *t = store.threads + STORE_THREADS; t-- > store.threads;) {
		db_free(t->runner.db);
		g_clear_pointer(&t->trouble, g_free);
		close(t->bell);
	}
	event_free(store.receiver);
	close(store.bell);
	close(store.place.quit_fd);
	g_free((char *)store.place.dir);
	g_free((char *)store.place.url);
	g_free((char *)store.place.node);
}

bool
store_busy(void)
{
	return store.posted > 0;
}

bool
store_writing(void)
{
	return store.writing > 0;
}

/* The reader speaks too rarely for its last word to count. */
const char *
store_error(void)
{
	const char *writer = store.threads[THREAD_WRITER].trouble;

	return writer || !store_is_shared() ? writer : store.threads[THREAD_HEARTBEAT].trouble;
}

bool
store_is_shared(void)
{
	return store.backend == &postgres_backend;
}

const char *
store_kind(void)
{
	return store_is_shared() ? "postgresql" : "sqlite";
}
