/*
 * Design.  No job is ranked at its submit, and no backlog is ranked here.  Instead a search reads,
 * for one priority at a time, and stops as soon as it has enough:
 *
 * 1. The lane's oldest jobs.  With very many small groups, each of those is due a turn.
 * 2. The first job of each group, by skipping through an index in the order of their names.  A
 *    group costs one step, however many jobs it has and whether or not it is at its limit.  The
 *    round's cursor keeps the place, so a round passes over each group once.
 * 3. If there are fewer groups than free slots, more jobs of each.
 *
 * Guarantees.  A group's jobs are found in the order of their turns.  The cost grows with the jobs
 * that are wanted, and not with those that wait.  The exception is a great many groups that are at
 * their limits, which are passed over a page at a time, in a small share of the writer's time.
 */
#include "supervisord/jobs/group_search.h"

#include "lib/base/clock.h"

#define PAGE_MIN 16
#define SAMPLE_ABOVE 256    /* fewer rows cost less than another round trip */
#define SKIPPED_MAX 2000    /* groups in one claim */
#define FULL_GROUPS_MAX 200 /* the lane rests after a search that met more in vain */
#define REST_FACTOR 8
#define AVOID_FOR 100

/* What a search knows of a group. */
struct progress {
	struct job_group *group;
	int64_t room;

	/* At this priority. */
	int64_t priority, last_turn;
	int64_t rows, found;
	bool is_due, is_exhausted;
};

struct search {
	struct db *db;
	const struct lane *lane;
	struct queue_groups *groups;
	GArray *rows, *candidates;
	GHashTable *progress; /* by group */
	int64_t wanted;	      /* of this priority and later ones */
	int64_t again_at;

	/* At this priority. */
	struct lane_place from;
	struct group_round *round;
	GPtrArray *met; /* struct progress */
	int64_t jobs, due_groups, open_groups, full_groups;
};

static GHashTable *avoided; /* ids */
static int64_t avoided_until;

void
group_search_avoid(int64_t job)
{
	if (!avoided) {
		avoided = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
		avoided_until = steady_now() + AVOID_FOR;
	}
	g_hash_table_add(avoided, g_memdup2(&job, sizeof job));
}

void
group_search_free(void)
{
	g_clear_pointer(&avoided, g_hash_table_unref);
}

/* How many rows to read in order to be sure of this many jobs. */
static int64_t
with_avoided(int64_t jobs)
{
	return jobs + (avoided ? g_hash_table_size(avoided) : 0);
}

static void
search_again_by(struct search *s, int64_t at)
{
	s->again_at = s->again_at ? MIN(s->again_at, at) : at;
}

/* The columns are id, priority, turn and group_key. */
static void
add_row(const struct cell *column, void *arg)
{
	struct search *s = arg;
	struct candidate c = { column[1].n, column[2].n, .order = column[2].n,
		.group = groups_get(s->groups, column[3].p), .id = column[0].n };

	g_array_append_val(s->rows, c);
}

static void
read_rows(struct search *s, const char *statement, const struct cell *args)
{
	g_array_set_size(s->rows, 0);
	db_each(s->db, statement, args, add_row, s);
	groups_read_limits(s->groups);
}

static struct progress *
progress_of(struct search *s, const struct candidate *c)
{
	struct progress *p = g_hash_table_lookup(s->progress, c->group);

	if (p && p->priority == c->priority)
		return p;

	int64_t room = p ? p->room : c->group->allowance.jobs;

	if (!p)
		g_hash_table_insert(s->progress, c->group, p = g_new(struct progress, 1));
	*p = (struct progress){ c->group, room, c->priority, INT64_MIN };
	s->full_groups += room == 0;
	g_ptr_array_add(s->met, p);
	return p;
}

/* Makes the row a candidate if it can be one.  Returns whether its group is due a turn. */
static bool
consider(struct search *s, struct candidate *c)
{
	struct progress *p = progress_of(s, c);

	if (c->turn <= p->last_turn)
		return p->is_due;
	p->last_turn = c->turn;
	p->rows++;
	if (p->room == 0)
		return p->is_due;
	if (avoided && g_hash_table_contains(avoided, &c->id)) {
		search_again_by(s, avoided_until);
		return p->is_due;
	}

	bool is_due = turns_rank(c, s->lane, s->round);

	if (p->found++ == 0) {
		p->is_due = is_due;
		s->due_groups += is_due;
		s->open_groups++;
	}
	p->room--;
	s->jobs++;
	g_array_append_val(s->candidates, *c);
	return p->is_due;
}

#define LANE_CELLS(s) \
	TEXT((s)->lane->queue), TEXT((s)->lane->host), TEXT((s)->lane->need), \
	    INT((s)->from.priority), INT((s)->from.turn)

/*
 * Reads the first jobs of the groups after this name, until *count is what is wanted.  If cursor is
 * given, it is moved past the leading groups that are not due.  Returns true at the last group.
 */
static bool
read_groups(struct search *s, const char *after, const int64_t *count, char **cursor)
{
	const char *passed = NULL;
	bool at_end = false, none_due = true;

	for (int64_t read = 0, page;
	    !at_end && *count < s->wanted && read < s->wanted + SKIPPED_MAX; read += page) {
		page = MAX(s->wanted - *count, MAX(read, PAGE_MIN));
		read_rows(s, "lane_groups", ARGS(LANE_CELLS(s), INT(page), TEXT(after)));
		at_end = s->rows->len < page;
		for (guint i = 0; i < s->rows->len; i++) {
			struct candidate *c = &g_array_index(s->rows, struct candidate, i);

			after = c->group->name;
			none_due &= !consider(s, c);
			passed = none_due ? after : passed;
		}
	}
	/* With few groups the cursor stays at the start, so that every search sees them all. */
	if (cursor && passed && (*cursor || !at_end)) {
		g_free(*cursor);
		*cursor = g_strdup(passed);
	}
	return at_end;
}

/* Reads up to so many jobs of each group.  Returns how many of the candidates are that near. */
static int64_t
read_to_depth(struct search *s, int64_t depth, bool *has_deeper)
{
	g_autoptr(GPtrArray) groups = g_ptr_array_new();
	int64_t jobs = 0;

	for (guint i = 0; i < s->met->len; i++) {
		const struct progress *p = s->met->pdata[i];

		if (p->found < depth && p->room > 0 && !p->is_exhausted)
			g_ptr_array_add(groups, p->group);
	}
	if (groups->len > 0)
		read_rows(s, "groups_heads",
		    ARGS(LANE_CELLS(s), INT(with_avoided(depth)),
			TEXT(groups_to_json(s->db, groups))));
	for (guint i = 0; groups->len > 0 && i < s->rows->len; i++)
		consider(s, &g_array_index(s->rows, struct candidate, i));
	*has_deeper = false;
	for (guint i = 0; i < s->met->len; i++) {
		struct progress *p = s->met->pdata[i];

		p->is_exhausted |= p->found < depth;
		*has_deeper |= p->found > depth || (p->room > 0 && !p->is_exhausted);
		jobs += MIN(p->found, depth);
	}
	return jobs;
}

static void
read_more_of_each(struct search *s)
{
	int64_t groups = MAX(s->open_groups, 1);
	bool has_deeper = true;

	for (int64_t depth = (s->wanted + groups - 1) / groups; has_deeper; depth *= 2)
		if (read_to_depth(s, depth, &has_deeper) >= s->wanted)
			return;
}

/* Looks beyond the oldest jobs.  Returns whether the round has no more groups than were found. */
static bool
search_groups(struct search *s)
{
	struct group_round *round = s->round;
	bool from_start = !round->cursor;
	int64_t began = steady_now();

	if (began < round->rest_until) {
		search_again_by(s, round->rest_until);
		return false;
	}

	bool at_end =
	    read_groups(s, from_start ? "" : round->cursor, &s->due_groups, &round->cursor);
	bool met_all = at_end && from_start;

	/* The slots that are left go to groups that have had their turn. */
	if (!from_start)
		met_all = read_groups(s, "", &s->open_groups, NULL);
	if (met_all && s->open_groups < s->wanted)
		read_more_of_each(s);
	if (s->jobs < s->wanted && s->full_groups > FULL_GROUPS_MAX)
		round->rest_until = steady_now() + REST_FACTOR * (steady_now() - began);
	if (s->jobs < s->wanted && !met_all)
		search_again_by(s, MAX(round->rest_until, steady_now() + 1));
	return at_end;
}

/* oldest is the first jobs of one priority, or all of them if is_complete is set. */
static void
search_priority(struct search *s, struct candidate *oldest, guint n, bool is_complete)
{
	guint before = s->candidates->len;

	s->from = (struct lane_place){ oldest->priority, oldest->turn };
	s->round = turns_round(s->db, s->lane, oldest->priority);
	s->jobs = s->due_groups = s->open_groups = s->full_groups = 0;
	g_ptr_array_set_size(s->met, 0);
	for (guint i = 0; i < n; i++)
		consider(s, &oldest[i]);
	if (s->due_groups < s->wanted && (is_complete || search_groups(s)) && s->due_groups == 0) {
		turns_next_round(s->round);
		for (guint i = before; i < s->candidates->len; i++)
			turns_rank(
			    &g_array_index(s->candidates, struct candidate, i), s->lane, s->round);
	}
	s->wanted -= s->jobs;
}

static bool
rows_are_of_one_full_group(const struct search *s)
{
	const struct candidate *rows = (struct candidate *)s->rows->data;

	for (guint i = 0; i < s->rows->len; i++)
		if (rows[i].group != rows[0].group || rows[i].group->allowance.jobs > 0)
			return false;
	return true;
}

/*
 * Returns how many rows it asked for.  If a few show that a full group's backlog is at the front,
 * more would only be more of the same.
 */
static int64_t
read_oldest(struct search *s)
{
	int64_t limit = with_avoided(s->wanted);

	if (limit > SAMPLE_ABOVE && groups_have_limits(s->groups)) {
		read_rows(s, "lane_oldest", ARGS(LANE_CELLS(s), INT(PAGE_MIN)));
		if (s->rows->len < PAGE_MIN || rows_are_of_one_full_group(s))
			return PAGE_MIN;
	}
	read_rows(s, "lane_oldest", ARGS(LANE_CELLS(s), INT(limit)));
	return limit;
}

/* Searches the priorities of the oldest jobs from this place on.  Returns false if that was all. */
static bool
search_from(struct search *s, struct lane_place *from, struct head *head)
{
	s->from = *from;

	int64_t limit = read_oldest(s);
	g_autoptr(GArray) rows = g_array_copy(s->rows);
	struct candidate *oldest = (struct candidate *)rows->data;

	if (head && !(head->empty = rows->len == 0)) {
		head->priority = oldest->priority;
		head->turn = oldest->turn;
	}
	for (guint first = 0, end; first < rows->len && s->wanted > 0; first = end) {
		for (end = first;
		    end < rows->len && oldest[end].priority == oldest[first].priority;)
			end++;
		search_priority(s, oldest + first, end - first, end < limit);
		*from = (struct lane_place){ oldest[first].priority + 1, INT64_MIN };
	}
	return rows->len == limit;
}

int64_t
group_search(struct db *db, struct head *head, struct lane_place from, struct queue_groups *groups,
    int64_t wanted, GArray *candidates)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct candidate));
	g_autoptr(GHashTable) progress = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) met = g_ptr_array_new();
	struct search s = { db, &head->lane, groups, rows, candidates, progress, wanted,
		.met = met };

	ASSERT_WRITER_THREAD();
	if (steady_now() >= avoided_until)
		group_search_free();
	while (s.wanted > 0 && search_from(&s, &from, head))
		head = NULL;
	return s.again_at;
}
