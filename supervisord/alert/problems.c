#include "supervisord/alert/problems.h"

#include "supervisord/alert/events.h"
#include "supervisord/jobs/roster.h"

struct witnesses {
	int64_t since; /* of the earliest; 0 if the problem is not open */
	bool has_ours, has_others;
};

static bool
node_is_alive(const struct roster *roster, const char *node)
{
	FOR_EACH_HOST (host, roster)
		if (g_strcmp0(host->node, node) == 0)
			return host->alive;
	return false;
}

/* Reads which nodes see the problem, and forgets those that have died. */
static struct witnesses
read_witnesses(struct db *db, const char *topic, const char *our_node)
{
	g_autoptr(json_t) rows = db_rows(db, "problem_nodes", ARGS(TEXT(topic)));
	const struct roster *roster = NULL;
	struct witnesses w = { 0 };

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *node = get_str(json_array_get(rows, i), "node");
		int64_t since = get_int(json_array_get(rows, i), "since", 0);

		w.since = w.since ? MIN(w.since, since) : since;
		if (g_strcmp0(node, our_node) == 0) {
			w.has_ours = true;
			continue;
		}
		roster = roster ? roster : roster_read(db);
		if (node_is_alive(roster, node))
			w.has_others = true;
		else
			db_exec(db, "problem_delete", ARGS(TEXT(topic), TEXT(node)));
	}
	return w;
}

/* A problem of ALL_NODES has one row, whose own lock is enough. */
static bool
lock_problem(struct db *db, const char *node, const char *topic)
{
	return !*node || db_int(db, "try_lock", ARGS(TEXT("problem"), TEXT(topic)), 0);
}

bool
problem_open(struct db *db, const char *node, const notice_t *problem, enum announce announce)
{
	if (!lock_problem(db, node, problem->topic))
		return false;

	struct witnesses w = read_witnesses(db, problem->topic, node);
	bool added = db_exec(db, "problem_add",
	    ARGS(TEXT(problem->topic), TEXT(node), TEXT(alert_event_names[problem->event]),
		INT(w.has_others ? w.since : db->now)));

	if (announce == ANNOUNCE_ALWAYS || (announce == ANNOUNCE_IF_NEW && added && !w.has_others))
		event_record(db, problem);
	return true;
}

bool
problem_close(struct db *db, const char *node, const notice_t *recovery)
{
	if (!lock_problem(db, node, recovery->topic))
		return false;

	struct witnesses w = read_witnesses(db, recovery->topic, node);

	if (w.has_ours && !db_exec(db, "problem_delete", ARGS(TEXT(recovery->topic), TEXT(node))))
		return true;
	if (w.since != 0 && !w.has_others) {
		g_autoptr(notice_t) n = notice_copy(recovery);

		notice_add_duration(n, db->now - w.since);
		event_record(db, n);
	}
	return true;
}
