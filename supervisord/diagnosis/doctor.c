/*
 * doctor's checks of the store and the workers.  The store is asked first and by itself, so that a
 * backend is named even if its locks hold up the other questions.
 */
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/requests.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/explain.h"
#include "supervisord/diagnosis/timed_read.h"
#include "supervisord/jobs/local_host.h"

/* How long a transaction may last before it is worth naming. */
#define OUR_LOCKS_MAX (10 * SECOND)
#define OTHERS_LOCKS_MAX SECOND
#define SNAPSHOT_MAX HOUR

struct visit {
	struct request *req;
	json_t *store; /* its check */
};

static void
name_backends(struct db *db, struct check *c, json_t *found, const char *harm)
{
	g_autoptr(json_t) backends = found;
	json_t *b;
	size_t i;

	json_array_foreach (backends, i, b) {
		int64_t pid = get_int(b, "pid", 0), age = get_int(b, "age", -1);
		const char *application = get_str(b, "application");

		check_add(c, STATUS_WARN,
		    "backend %" PRId64 " (role %s, %s) %s%s; to end it, in psql: "
		    "SELECT pg_terminate_backend(%" PRId64 ");",
		    pid, shown(db, get_str(b, "role")),
		    application && *application ? shown(db, application) : "unnamed", harm,
		    age < 0 ? "" :
			      db_printf(db, ", in a transaction %s old (%s)", duration_text(age).s,
				  get_str(b, "state")),
		    pid);
	}
}

static json_t *
read_store(struct db *db, const json_t *args, GError **err)
{
	struct check c = { "store" };

	if (db->shared) {
		name_backends(db, &c,
		    db_rows(db, "backends_in_the_way",
			ARGS(INT(OUR_LOCKS_MAX), INT(OTHERS_LOCKS_MAX), INT(WORST))),
		    "holds locks that can keep jobs from moving");
		name_backends(db, &c,
		    db_rows(db, "backends_old", ARGS(INT(SNAPSHOT_MAX), INT(WORST))),
		    "keeps vacuum from removing old rows");
	}
	if (!c.lines)
		check_add(&c, STATUS_OK, "%s answers", db->shared ? "PostgreSQL" : "SQLite");
	return check_finish(&c);
}

/* Adds the host's workers that take jobs to the counts. */
static void
examine_host(
    const struct survey *s, struct check *c, const json_t *host, int64_t *workers, int64_t *slots)
{
	const char *name = shown(s->db, get_str(host, "host"));
	int64_t heard = get_int(host, "heartbeat_at", 0);
	json_t *worker;
	size_t i;

	if (get_int(host, "pid", 0) == 0) /* it was stopped, and said so */
		return;
	if (!get_bool(host, "alive")) {
		check_add(c, STATUS_WARN, "host %s is absent%s; if it should be up, run there: %s",
		    name,
		    heard ? db_printf(s->db, ", last heard %s ago",
				duration_text(MAX(s->db->now - heard, 0)).s) :
			    "",
		    "droverctl start");
		return;
	}
	json_array_foreach (json_object_get(host, "workers"), i, worker) {
		if (get_bool(worker, "planned")) {
			check_add(c, STATUS_WARN,
			    "pool %s on %s has no worker up; to see why, run there: %s status",
			    shown(s->db, get_str(worker, "pool")), name,
			    get_bool(host, "this_host") ? s->ctl : "droverctl");
		} else if (!get_bool(worker, "draining")) {
			*workers += 1;
			*slots += get_int(worker, "slots", 0);
		}
	}
}

static json_t *
check_workers(const struct survey *s)
{
	struct check c = { "workers" };
	int64_t workers = 0, slots = 0;
	json_t *host;
	size_t i;

	json_array_foreach (s->roster, i, host)
		examine_host(s, &c, host, &workers, &slots);
	if (workers == 0 && !c.lines) {
		g_autoptr(local_host_t) local = local_host_ref();
		g_autofree char *dir = text_shell_word(local->dir);

		check_add(&c, STATUS_WARN,
		    "no worker is taking jobs; to run one: drover-workerd --dir %s", dir);
	}
	if (!c.lines)
		check_add(&c, STATUS_OK, "%" PRId64 " worker%s with %" PRId64 " slot%s", workers,
		    plural(workers), slots, plural(slots));
	return check_finish(&c);
}

static json_t *
read_queue(struct db *db, const json_t *args, GError **err)
{
	struct survey s = survey_take(db);

	return json_pack("[oo]", check_workers(&s),
	    check_queue_health(&s, get_int(args, "waiting_threshold", 0)));
}

/* earlier is what was found before the store stopped answering, if anything. */
static json_t *
store_failed(const char *trouble, const json_t *earlier)
{
	g_autofree char *dir = text_shell_word(local_host()->dir);
	g_autofree char *cause = text_escape(trouble);
	struct check c = { "store" };

	if (store_is_shared())
		check_add(&c, STATUS_FAIL,
		    "PostgreSQL cannot be used: %s; Drover keeps trying, so mend the server or the "
		    "link, then: %s doctor",
		    cause, local_host()->ctl);
	else
		check_add(&c, STATUS_FAIL,
		    "SQLite cannot be used: %s; check space and rights: df -h %s; ls -l %s", cause,
		    dir, dir);
	if (str_is(earlier, "status", "warn"))
		check_add(&c, STATUS_WARN, "%s", get_str(earlier, "message"));
	return check_finish(&c);
}

static json_t *
not_checked(const char *name)
{
	struct check c = { name };

	check_add(&c, STATUS_WARN, "cannot be checked without the store; for this host: %s status",
	    local_host()->ctl);
	return check_finish(&c);
}

static void
on_queue(void *asker, json_t *checks, const char *trouble, const GError *error)
{
	g_autofree struct visit *v = asker;
	g_autoptr(json_t) store = v->store;

	if (checks)
		json_array_insert(checks, 0, store);
	else
		checks = json_pack("[ooo]", store_failed(trouble, store), not_checked("workers"),
		    not_checked("queue_health"));
	v->req->answer(v->req, json_pack("{so}", "checks", checks), NULL);
}

static void
on_store(void *asker, json_t *check, const char *trouble, const GError *error)
{
	static const struct inquiry_type queue = { read_queue, on_queue };
	struct visit *v = asker;

	v->store = check;
	if (check)
		inquire(&queue, v->req->args, v);
	else
		on_queue(v, NULL, trouble, error);
}

void
queue_doctor(struct request *req)
{
	static const struct inquiry_type store = { read_store, on_store, .urgent = true };
	struct visit *v = g_new0(struct visit, 1);

	v->req = req;
	fields_fill(doctor_fields, req->args);
	inquire(&store, NULL, v);
}
