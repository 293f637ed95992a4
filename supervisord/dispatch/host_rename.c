/*
 * Schedules are moved first, so that they make no more jobs for the former name, and then jobs, a
 * page to a transaction.  A running job is left until its attempt has ended, because its lane is
 * also held in memory.  Completed jobs keep the name that they had.
 */
#include "supervisord/dispatch/host_rename.h"

#include <string.h>

#include "lib/base/text.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/dispatch/claim_request.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/spec.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

#define SCHEDULES_PAGE 500
#define JOBS_PAGE 5000

/* Where a pass over one name has got to. */
struct position {
	enum {
		AT_START,
		AT_SCHEDULES,
		AT_JOBS,
		AT_END,	  /* nothing is left */
		AT_PAUSE, /* something may be left, for a later pass */
	} stage;
	char schedule[NAME_MAX_BYTES + 1];
	int64_t job;
};

struct page {
	struct op op;
	struct position next;
};

/* The writer reads these while a page is posted, and the loop leaves them alone for that time. */
static GPtrArray *names;
static char *node;
static struct position position;

static bool posted;
static void (*on_done)(void);

static const char *
former_name(void)
{
	return names->len > 0 ? names->pdata[0] : NULL;
}

static const char *
renamed(const char *host, local_host_t *local)
{
	return g_strcmp0(host, former_name()) == 0 ? local->host : host;
}

static void
rename_schedule(struct db *db, const json_t *row, local_host_t *local)
{
	const char *source = get_str(row, "source"), *prefix = db_printf(db, "%s:", former_name());
	const char *home = get_str(row, "home"), *boot_host = get_str(row, "boot_host");
	g_autoptr(json_t) job = spec_decode(get_str(row, "job"));

	if (!job ||
	    (!str_is(job, "host", former_name()) && g_strcmp0(boot_host, former_name()) != 0))
		return;
	if (str_is(job, "host", former_name()))
		set_str(job, "host", local->host);
	if (source && g_str_has_prefix(source, prefix))
		source = db_printf(db, "%s:%s", local->host, source + strlen(prefix));
	db_exec(db, "schedule_rehost",
	    ARGS(TEXT(get_str(row, "name")), TEXT(db_keep(db, spec_encode(job), g_free)),
		TEXT(renamed(home, local)), TEXT(renamed(boot_host, local)), TEXT(source)));
	db->news |= NEWS_SCHEDULES;
}

static void
rename_schedules(struct db *db, struct position *at, local_host_t *local)
{
	g_autoptr(json_t) rows =
	    db_rows(db, "schedule_hosts", ARGS(TEXT(position.schedule), INT(SCHEDULES_PAGE)));
	json_t *row;
	size_t i;

	json_array_foreach (rows, i, row) {
		rename_schedule(db, row, local);
		g_strlcpy(at->schedule, get_str(row, "name"), sizeof at->schedule);
	}
	if (json_array_size(rows) < SCHEDULES_PAGE)
		at->stage = AT_JOBS;
}

/* Returns whether there are jobs to move now.  Otherwise it ends the pass. */
static bool
has_jobs_to_move(struct db *db, struct position *at)
{
	const GArray *lanes = tally_read(db);
	int64_t movable = 0, running = 0;

	for (guint i = 0; i < lanes->len; i++) {
		const struct tally *t = &g_array_index(lanes, struct tally, i);

		if (strcmp(t->lane.host, former_name()) != 0)
			continue;
		running += t->jobs[JOB_RUNNING];
		for (enum job_state state = 0; state < JOB_STATES; state++)
			if (state != JOB_RUNNING && state != JOB_COMPLETED)
				movable += t->jobs[state];
	}
	if (movable <= 0)
		at->stage = running > 0 ? AT_PAUSE : AT_END;
	return movable > 0;
}

static void
rename_jobs(struct db *db, struct position *at, local_host_t *local)
{
	if (at->job == 0 && !has_jobs_to_move(db, at))
		return;

	int64_t until =
	    db_int(db, "jobs_page_end", ARGS(INT(at->job), INT(db_row_limit(db, JOBS_PAGE))), 0);
	g_autoptr(json_t) rows = db_rows(db, "jobs_rehost",
	    ARGS(TEXT(former_name()), TEXT(local->host), INT(at->job), INT(until)));
	json_t *row;
	size_t i;

	json_array_foreach (rows, i, row) {
		struct lane lane = { db_printf(db, "%s", get_str(row, "queue")), former_name(),
			db_printf(db, "%s", get_str(row, "need")) };
		int state = text_index(job_state_names, get_str(row, "state"));

		tally_changes(db, &lane)[state]--;
		lane.host = local->host;
		tally_changes(db, &lane)[state]++;
		db->news |= NEWS_WORK;
	}
	at->job = until;
	if (until == 0)
		at->stage = AT_PAUSE;
}

static void
begin_pass(struct db *db, struct position *at, local_host_t *local)
{
	if (strcmp(node, local->node) != 0)
		db_exec(db, "schedules_renode", ARGS(TEXT(node), TEXT(local->node)));

	bool ours = former_name() &&
	    db_int(db, "others_named", ARGS(TEXT(former_name()), TEXT(node), TEXT(local->node)),
		0) == 0;

	at->stage = ours ? AT_SCHEDULES : AT_END;
	if (ours)
		audit_add(db->audit, AUDIT_SUPERVISOR, "host_renamed", NULL,
		    A_FIELDS(A_STR("former_host", former_name())));
}

static void
run_page(struct db *db, struct op *op)
{
	struct position *at = &((struct page *)op)->next;
	local_host_t *local = local_host_for(db);

	*at = position;
	if (at->stage == AT_START)
		begin_pass(db, at, local);
	if (at->stage == AT_SCHEDULES)
		rename_schedules(db, at, local);
	if (at->stage == AT_JOBS)
		rename_jobs(db, at, local);
}

static void
page_done(struct op *op)
{
	posted = false;
	if (op->error)
		return;
	position = ((struct page *)op)->next;
	claim_request_rescan();
	if (position.stage == AT_PAUSE) {
		position = (struct position){ AT_JOBS };
		return;
	}
	if (position.stage == AT_END) {
		position = (struct position){ AT_START };
		if (names->len > 0)
			g_ptr_array_remove_index(names, 0);
		if (names->len == 0) {
			on_done();
			host_rename_close();
		}
	}
	host_rename_tick();
}

void
host_rename_tick(void)
{
	static const struct op_type page_op = { THREAD_WRITER, run_page, .done = page_done,
		.activity = "moving jobs to this host's new name" };

	if (names && !posted && supervisor.phase == PHASE_SERVING) {
		posted = true;
		op_post(op_new(&page_op, sizeof(struct page), NULL));
	}
}

void
host_rename_start(const GPtrArray *former_names, const char *former_node, void (*done)(void))
{
	names = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < former_names->len; i++) {
		g_ptr_array_add(names, g_strdup(former_names->pdata[i]));
		log_info("this host was called %s before", (char *)former_names->pdata[i]);
	}
	node = g_strdup(former_node);
	on_done = done;
	host_rename_tick();
}

void
host_rename_close(void)
{
	g_clear_pointer(&names, g_ptr_array_unref);
	g_clear_pointer(&node, g_free);
}
