#include "supervisord/service/operation.h"

#include "lib/base/error.h"
#include "supervisord/base/advice.h"
#include "supervisord/service/record.h"
#include "supervisord/service/report.h"

struct operation {
	struct request *req;
	enum verb verb;
	GPtrArray *names; /* since a reload may remove a service meanwhile */

	/*
	 * Each service's failed_starts at the beginning, by name; also for those that they wait
	 * for.
	 */
	GHashTable *failures_before;
};

static GList *operations;

static void
apply(struct service *s, enum verb verb)
{
	struct service_instance *in;

	s->command = verb == VERB_STOP ? OPERATOR_STOPPED : OPERATOR_STARTED;
	record_command(s);
	/* A start also ends a backoff, and revives what has ended. */
	EACH (in, s->instances)
		if (in->launch &&
		    (verb == VERB_RESTART || (verb == VERB_START && !keeper_is_busy(in->keeper))))
			in->replace = true;
}

static void
note_failures(struct operation *op, const struct service *s)
{
	const struct service *other;

	if (g_hash_table_insert(op->failures_before, g_strdup(s->name),
		g_memdup2(&s->failed_starts, sizeof s->failed_starts)))
		EACH (other, s->after)
			note_failures(op, other);
}

void
operation_begin(struct request *req, enum verb verb, const GPtrArray *targets)
{
	struct operation *op = g_new(struct operation, 1);
	struct service *s;

	*op = (struct operation){ req, verb, g_ptr_array_new_with_free_func(g_free),
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };
	EACH (s, targets) {
		g_ptr_array_add(op->names, g_strdup(s->name));
		note_failures(op, s);
		if (verb != VERB_WAIT)
			apply(s, verb);
	}
	operations = g_list_append(operations, op);
}

/* The instance that has failed to start since the operation began, or that never will start. */
static const struct service_instance *
find_failure(const struct operation *op, const struct service *s)
{
	const int64_t *before = g_hash_table_lookup(op->failures_before, s->name);
	const struct service_instance *in;

	EACH (in, s->instances)
		if (service_instance_is_wanted(in) && !service_instance_is_outdated(in) &&
		    (in->end == END_FAILED ||
			(before && s->failed_starts > *before && in->number == s->last_failed)))
			return in;
	return NULL;
}

static bool
fail_with_output(const struct service_instance *in, GError **err)
{
	g_autofree char *problem = service_instance_problem(in);
	g_autofree char *output = g_strchomp(g_strdup(in->last_output ? in->last_output : ""));

	return fail(
	    err, ERR_NOT_READY, "%s%s%s", problem, *output ? ". Its last output:\n" : "", output);
}

static bool
is_held_up(const struct service *s)
{
	const struct service_instance *in;

	EACH (in, s->instances)
		if (in->replace || service_instance_state(in) == SERVICE_WAITING)
			return true;
	return false;
}

/* Fails if the service, or one that it is waiting for, is not going to come up. */
static bool
may_come_up(const struct operation *op, const struct service *s, GError **err)
{
	const struct service_instance *failed = find_failure(op, s);
	const struct service *awaited = is_held_up(s) ? service_awaited(s) : NULL;

	if (failed)
		return fail_with_output(failed, err);
	if (awaited && !service_is_wanted(awaited))
		return fail(err, ERR_NOT_READY,
		    "service %s comes after %s, which is stopped; start that too", s->name,
		    awaited->name);
	if (!awaited || may_come_up(op, awaited, err))
		return true;
	g_prefix_error(err, "service %s is waiting, because ", s->name);
	return false;
}

static bool
is_done(const struct service *s)
{
	const struct service_instance *in;

	EACH (in, s->instances)
		if (service_instance_is_wanted(in) ? service_instance_is_outdated(in) :
						     in->keeper || in->dead_keeper)
			return false;
	return service_is_up(s) || !service_is_wanted(s);
}

/* Returns true when there is nothing more to wait for, with an error if that is for a failure. */
static bool
has_ended_for(const struct operation *op, const char *name, GError **err)
{
	const struct service *s = service_find(name);
	bool wanted = s && service_is_wanted(s);

	if (op->verb == VERB_STOP && wanted)
		return !fail(err, ERR_WRONG_STATE, "service %s was started again meanwhile", name);
	if ((op->verb == VERB_START || op->verb == VERB_RESTART) && !wanted)
		return !fail(
		    err, ERR_NOT_READY, "service %s was stopped or removed meanwhile", name);
	return !s || is_done(s) || (wanted && !may_come_up(op, s, err));
}

static void
finish(struct operation *op, const GError *error)
{
	json_t *list = json_array();
	struct service_instance *in;
	const char *name;

	operations = g_list_remove(operations, op);
	EACH (name, op->names) {
		const struct service *s = service_find(name);

		if (!s)
			continue;
		json_array_append_new(list, service_to_json(s));
		/* A restart that has failed leaves the remaining instances as they are. */
		EACH (in, s->instances)
			if (op->verb == VERB_RESTART && service_instance_is_ready(in))
				in->replace = false;
	}
	g_autoptr(json_t) result = json_pack("{so}", "services", list);

	op->req->answer(op->req, error ? NULL : g_steal_pointer(&result), error);
	g_ptr_array_unref(op->names);
	g_hash_table_unref(op->failures_before);
	g_free(op);
}

static void
review(struct operation *op)
{
	g_autoptr(GError) err = NULL;
	bool ended = true;

	for (guint i = 0; i < op->names->len && !err; i++)
		ended &= has_ended_for(op, op->names->pdata[i], &err);
	if (ended || err)
		finish(op, err);
}

void
operations_review(void)
{
	for (GList *l = operations, *next; l; l = next) {
		next = l->next;
		review(l->data);
	}
}

void
operations_close(void)
{
	g_autoptr(GError) err = NULL;

	fail(&err, ERR_OUTCOME_UNKNOWN,
	    "the supervisor restarted or stopped meanwhile; see: %s service list", advice_ctl());
	while (operations)
		finish(operations->data, err);
}
