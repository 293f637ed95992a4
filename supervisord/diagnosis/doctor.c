/*
 * The method "doctor", which gathers the checks.  The store is asked first and by itself, so that
 * a backend is named even if its locks hold up the other questions.
 */
#include "supervisord/diagnosis/doctor.h"
#include "proto/requests.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/diagnosis/timed_read.h"
#include "supervisord/dispatch/store_note.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

struct doctor {
	json_t *args;
	doctor_done_fn *done;
	void *arg;
	struct report *report;
};

static void
answer_client(struct doctor *d)
{
	check_alerts(&d->report->checks[CHECK_ALERTS]);
	check_audit(&d->report->checks[CHECK_AUDIT]);

	d->done(d->arg, d->report);
	json_decref(d->args);
	report_free(d->report);
	g_free(d);
}

/* Takes over what a store thread has found. */
static void
add_findings(struct doctor *d, struct report *found)
{
	for (int id = 0; id < CHECKS; id++)
		check_append(&d->report->checks[id], &found->checks[id]);
	report_free(found);
}

static void *
read_schedules(struct db *db, const json_t *args, GError **err)
{
	struct report *found = report_new();

	check_declarations(&found->checks[CHECK_SCHEDULES], db, "schedule");
	check_schedules(&found->checks[CHECK_SCHEDULES], db);
	check_outbox(&found->checks[CHECK_ALERTS], db);
	return found;
}

static void
on_schedules(void *asker, void *found, const char *failure, const GError *error)
{
	struct doctor *d = asker;

	if (found)
		add_findings(d, found);
	else
		check_add(&d->report->checks[CHECK_SCHEDULES], STATUS_WARN, "not checked: %s",
		    store_error() ? "the store is away" : failure);
	d->report->checks[CHECK_SCHEDULES].was_skipped = !found;
	d->report->checks[CHECK_ALERTS].was_skipped = !found;
	answer_client(d);
}

static void *
read_queue(struct db *db, const json_t *args, GError **err)
{
	struct report *found = report_new();
	struct snapshot s = snapshot_read(db);

	check_workers(&found->checks[CHECK_WORKERS], &s);
	check_declarations(&found->checks[CHECK_QUEUE_HEALTH], db, "queue");
	check_declarations(&found->checks[CHECK_QUEUE_HEALTH], db, "task");
	check_forgotten(&found->checks[CHECK_QUEUE_HEALTH], &s);
	check_queue_health(
	    &found->checks[CHECK_QUEUE_HEALTH], &s, get_int(args, "waiting_threshold", 0));
	note_planned_pauses(&found->checks[CHECK_QUEUE_HEALTH], &s);
	return found;
}

/* Warnings from before the store stopped answering are kept, since they may name the cause. */
static void
note_store_failure(struct report *report, const char *failure)
{
	struct check *store = &report->checks[CHECK_STORE], earlier = *store;

	*store = (struct check){ 0 };
	check_store_failed(store, failure);
	if (earlier.status == STATUS_WARN)
		check_append(store, &earlier);
	check_clear(&earlier);
	for (int id = CHECK_WORKERS; id <= CHECK_QUEUE_HEALTH; id++)
		check_add(&report->checks[id], STATUS_WARN,
		    "cannot be checked without the store; for this host: %s status",
		    local_host()->ctl);
}

static void
on_queue(void *asker, void *found, const char *failure, const GError *error)
{
	static const struct timed_read_type next = { read_schedules, on_schedules,
		(GDestroyNotify)report_free };
	struct doctor *d = asker;

	if (found)
		add_findings(d, found);
	else
		note_store_failure(d->report, failure);
	timed_read_start(&next, NULL, d);
}

static void *
read_store(struct db *db, const json_t *args, GError **err)
{
	struct report *found = report_new();

	check_store(&found->checks[CHECK_STORE], db);
	return found;
}

static void
on_store(void *asker, void *found, const char *failure, const GError *error)
{
	static const struct timed_read_type next = { read_queue, on_queue,
		(GDestroyNotify)report_free };
	struct doctor *d = asker;

	if (!found) {
		on_queue(d, NULL, failure, error);
		return;
	}
	add_findings(d, found);
	timed_read_start(&next, d->args, d);
}

void
doctor_run(const json_t *args, doctor_done_fn *done, void *arg)
{
	static const struct timed_read_type first = { read_store, on_store,
		(GDestroyNotify)report_free, .urgent = true };
	struct doctor *d = g_new(struct doctor, 1);

	ASSERT_LOOP_THREAD();
	*d =
	    (struct doctor){ args ? json_deep_copy(args) : json_object(), done, arg, report_new() };
	fields_fill(doctor_fields, d->args);
	check_supervisor(&d->report->checks[CHECK_SUPERVISOR]);
	check_services(&d->report->checks[CHECK_SERVICES]);
	if (store_note_warning())
		check_add(&d->report->checks[CHECK_STORE], STATUS_WARN,
		    "%s; to dismiss this: %s restart", store_note_warning(), local_host()->ctl);
	check_progress(&d->report->checks[CHECK_QUEUE_HEALTH]);
	timed_read_start(&first, NULL, d);
}

static void
answer_request(void *arg, const struct report *report)
{
	struct request *req = arg;

	req->answer(req, report_to_json(report), NULL);
}

void
method_doctor(struct request *req)
{
	doctor_run(req->args, answer_request, req);
}
