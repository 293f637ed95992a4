#include "supervisord/service/service.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "supervisord/base/state.h"

GPtrArray *services;
bool services_stopping;

static void
instance_free(void *arg)
{
	struct service_instance *in = arg;

	g_clear_pointer(&in->keeper, keeper_free);
	g_free(in->launch);
	g_free(in->error);
	g_free(in->last_output);
	g_free(in->recorded);
	g_free(in);
}

static void
service_free(void *arg)
{
	struct service *s = arg;

	g_ptr_array_unref(s->instances);
	g_ptr_array_unref(s->after);
	g_free(s->name);
	g_free(s->launch);
	g_free(s);
}

void
service_table_init(void)
{
	services = g_ptr_array_new_with_free_func(service_free);
}

void
service_table_free(void)
{
	g_clear_pointer(&services, g_ptr_array_unref);
}

/* Where the name is in the table, or where it belongs. */
static guint
position_of(const char *name)
{
	guint low = 0, high = services->len;

	while (low < high) {
		guint middle = (low + high) / 2;

		if (strcmp(((struct service *)services->pdata[middle])->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct service *
service_find(const char *name)
{
	guint at = position_of(name);
	struct service *s = at < services->len ? services->pdata[at] : NULL;

	return s && strcmp(s->name, name) == 0 ? s : NULL;
}

struct service *
service_find_named(const char *name, GError **err)
{
	struct service *s = service_find(name);
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	if (s && s->config)
		return s;
	EACH (s, services)
		if (s->config)
			g_ptr_array_add(names, s->name);
	g_ptr_array_add(names, NULL);
	const char *nearest = text_nearest(name, (const char *const *)names->pdata);

	if (nearest)
		fail(err, ERR_NOT_FOUND, "there is no service \"%s\"; did you mean \"%s\"?", name,
		    nearest);
	else
		fail(err, ERR_NOT_FOUND,
		    "there is no service \"%s\"; add [service %s] to the file, and reload", name,
		    name);
	return NULL;
}

struct service *
service_get(const char *name)
{
	struct service *s = service_find(name);

	if (s)
		return s;
	s = g_new0(struct service, 1);
	s->name = g_strdup(name);
	s->stop_timeout = MINUTE; /* for one that was adopted and is no longer in the file */
	s->after = g_ptr_array_new();
	s->instances = g_ptr_array_new_with_free_func(instance_free);
	g_ptr_array_insert(services, (int)position_of(name), s);
	return s;
}

struct service_instance *
service_get_instance(struct service *s, int number)
{
	while ((int)s->instances->len <= number) {
		struct service_instance *in = g_new0(struct service_instance, 1);

		in->service = s;
		in->number = (int)s->instances->len;
		g_ptr_array_add(s->instances, in);
	}
	return s->instances->pdata[number];
}

void
service_remove(struct service *s)
{
	struct service *other;

	EACH (other, services)
		while (g_ptr_array_remove(other->after, s))
			continue;
	g_ptr_array_remove(services, s);
}

char *
service_log_target(const struct service *s)
{
	char *path = service_log_path(s->config, supervisor.dir);

	if (path)
		return path;
	return supervisor.detached ? g_build_filename(supervisor.dir, LOG_FILE, NULL) :
				     g_strdup("stdout");
}

bool
service_is_wanted(const struct service *s)
{
	if (!s->config || services_stopping)
		return false;
	return s->command == AS_CONFIGURED ? s->autostarted : s->command == OPERATOR_STARTED;
}

bool
service_instance_is_wanted(const struct service_instance *in)
{
	return service_is_wanted(in->service) && in->number < in->service->config->instances;
}

bool
service_instance_is_busy(const struct service_instance *in)
{
	return keeper_is_busy(in->keeper) || in->dead_keeper;
}

bool
service_instance_is_ready(const struct service_instance *in)
{
	return in->stage == STAGE_READY && !in->keeper->stop_sent && !in->keeper->run.stopping;
}

bool
service_instance_is_outdated(const struct service_instance *in)
{
	return in->replace || (in->launch && g_strcmp0(in->launch, in->service->launch) != 0);
}

int
service_instance_crashes(const struct service_instance *in)
{
	const struct service_config *c = in->service->config;
	bool stable = c && in->stage == STAGE_READY &&
	    steady_now() - in->keeper->run.began >= c->stable_after;

	return stable ? 0 : in->crashes;
}

/* An imported program is stable after a second, and could crash every two for ever, unreported. */
int64_t
service_healthy_after(const struct service *s)
{
	return MAX(s->config->stable_after, MINUTE);
}

bool
service_is_up(const struct service *s)
{
	const struct service_instance *in;

	EACH (in, s->instances)
		if (service_instance_is_wanted(in) &&
		    (in->replace || (!service_instance_is_ready(in) && in->end != END_EXITED)))
			return false;
	return service_is_wanted(s);
}

struct service *
service_awaited(const struct service *s)
{
	struct service *other;

	EACH (other, s->after)
		if (!service_is_up(other))
			return other;
	return NULL;
}
