#include "supervisord/jobs/turns.h"

#define OPEN_STARTS 64 /* a round takes new groups until it has had this many */
#define REMEMBERED_MAX 200000
#define REMEMBERED_IDLE_MAX 1000

/* The keys are hashes, since a rare collision only makes two groups share their turns. */
static GHashTable *last_turns, *rounds;
static int64_t counter; /* of starts and of rounds */

static void *
key_of(int64_t priority, const char *const *names)
{
	uint64_t hash = (uint64_t)priority ^ 0xcbf29ce484222325; /* FNV-1a */

	for (; *names; names++) {
		const char *c = *names;

		do
			hash = (hash * 0x100000001b3) ^ (uint8_t)*c;
		while (*c++);
	}
	return GSIZE_TO_POINTER((gsize)(hash * 0x100000001b3));
}

static void *
group_key(const struct lane *lane, int64_t priority, const char *group)
{
	return key_of(priority, (const char *[]){ lane->queue, group, NULL });
}

static void *
round_key(const struct lane *lane, int64_t priority)
{
	return key_of(priority, (const char *[]){ lane->queue, lane->host, lane->need, NULL });
}

static void
round_free(void *round)
{
	g_free(((struct group_round *)round)->cursor);
	g_free(round);
}

void
turns_free(void)
{
	g_clear_pointer(&last_turns, g_hash_table_unref);
	g_clear_pointer(&rounds, g_hash_table_unref);
}

void
turns_tidy(bool groups_are_waiting)
{
	guint most = groups_are_waiting ? REMEMBERED_MAX : REMEMBERED_IDLE_MAX;

	ASSERT_WRITER_THREAD();
	if (rounds && g_hash_table_size(last_turns) + g_hash_table_size(rounds) <= most)
		return;
	turns_free();
	last_turns = g_hash_table_new(NULL, NULL);
	rounds = g_hash_table_new_full(NULL, NULL, NULL, round_free);
}

struct group_round *
turns_round(struct db *db, const struct lane *lane, int64_t priority)
{
	struct group_round *round = g_hash_table_lookup(rounds, round_key(lane, priority));

	if (!round) {
		round = g_new0(struct group_round, 1);
		g_hash_table_insert(rounds, round_key(lane, priority), round);
	}
	if (round->starts >= OPEN_STARTS && !round->last_job)
		round->last_job = db_int(db, "last_id", NULL, 0);
	return round;
}

void
turns_next_round(struct group_round *round)
{
	g_free(round->cursor);
	*round = (struct group_round){ ++counter, .rest_until = round->rest_until };
}

bool
turns_rank(struct candidate *c, const struct lane *lane, const struct group_round *round)
{
	c->due_since = c->last_turn = (int64_t)GPOINTER_TO_SIZE(
	    g_hash_table_lookup(last_turns, group_key(lane, c->priority, c->group->name)));
	if (!round || c->last_turn > round->began)
		return false;

	bool is_late = round->last_job && c->turn > round->last_job;

	c->due_since = is_late ? counter + 1 : round->began;
	return !is_late;
}

void
turns_note_start(const struct lane *lane, int64_t priority, const char *group)
{
	struct group_round *round =
	    *group ? g_hash_table_lookup(rounds, round_key(lane, priority)) : NULL;

	counter++;
	g_hash_table_insert(
	    last_turns, group_key(lane, priority, group), GSIZE_TO_POINTER(counter));
	if (round)
		round->starts++;
}

#define RETURN_IF_DIFFERENT(a, b) \
	do { \
		if ((a) != (b)) \
			return (a) < (b) ? -1 : 1; \
	} while (0)

static int
by_priority_and_order(const void *pa, const void *pb)
{
	const struct candidate *a = pa, *b = pb;

	RETURN_IF_DIFFERENT(a->priority, b->priority);
	RETURN_IF_DIFFERENT(a->order, b->order);
	return 0;
}

void
candidates_sort(GArray *candidates)
{
	g_array_sort(candidates, by_priority_and_order);
}

static int
by_queue(const void *pa, const void *pb)
{
	const struct candidate *a = *(struct candidate *const *)pa,
			       *b = *(struct candidate *const *)pb;

	RETURN_IF_DIFFERENT((uintptr_t)a->group->of, (uintptr_t)b->group->of);
	return 0;
}

static int
by_queue_and_whose_turn(const void *pa, const void *pb)
{
	const struct candidate *a = *(struct candidate *const *)pa,
			       *b = *(struct candidate *const *)pb;

	RETURN_IF_DIFFERENT((uintptr_t)a->group->of, (uintptr_t)b->group->of);
	RETURN_IF_DIFFERENT(a->priority, b->priority);
	RETURN_IF_DIFFERENT(a->nth, b->nth);
	RETURN_IF_DIFFERENT(a->due_since, b->due_since);
	RETURN_IF_DIFFERENT(a->last_turn, b->last_turn);
	return 0;
}

/* GLib's sorts are stable, so jobs that are otherwise equal stay in the order of their turns. */
void
candidates_take_turns(GArray *candidates)
{
	g_autoptr(GPtrArray) list = g_ptr_array_sized_new(candidates->len);
	g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);

	candidates_sort(candidates);
	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *c = &g_array_index(candidates, struct candidate, i);
		const struct candidate *before = g_hash_table_lookup(latest, c->group);

		if (!c->group)
			continue;
		c->nth = before && before->priority == c->priority ? before->nth + 1 : 0;
		g_hash_table_insert(latest, c->group, c);
		g_ptr_array_add(list, c);
	}
	g_ptr_array_sort(list, by_queue);

	g_autoptr(GPtrArray) by_age = g_ptr_array_copy(list, NULL, NULL);

	g_ptr_array_sort(list, by_queue_and_whose_turn);
	for (guint i = 0; i < list->len; i++)
		((struct candidate *)list->pdata[i])->order =
		    ((struct candidate *)by_age->pdata[i])->turn;
	candidates_sort(candidates);
}
