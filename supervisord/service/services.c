#include "supervisord/service/services.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/config/gateway.h"
#include "supervisord/config/service.h"
#include "supervisord/service/instance.h"
#include "supervisord/service/operation.h"
#include "supervisord/service/record.h"
#include "supervisord/service/report.h"
#include "supervisord/service/sockets.h"

#define SPAWNS_PER_PASS 8 /* each holds up the loop for about a millisecond */

static struct deadline next_pass;
static void (*report_essential)(const char *service, bool failed);
static service_health_fn *report_health;
static void (*on_stopped)(void);

void
services_wake(void)
{
	if (next_pass.timer)
		event_active(next_pass.timer, EV_TIMEOUT, 0);
}

static bool
is_busy(const struct service *s)
{
	const struct service_instance *in;

	EACH (in, s->instances)
		if (service_instance_is_busy(in))
			return true;
	return false;
}

static void
mark_needed_by(const struct service *s)
{
	struct service *other;

	EACH (other, s->after) {
		if (!other->needed) {
			other->needed = true;
			mark_needed_by(other);
		}
	}
}

/* Of those that are being stopped, each goes before those that it comes after. */
static void
order_stops(void)
{
	struct service *s;

	EACH (s, services)
		s->needed = false;
	EACH (s, services)
		if (!service_is_wanted(s) && is_busy(s))
			mark_needed_by(s);
}

static void
review_health(struct service *s, int64_t *next)
{
	const struct service_instance *in, *down = NULL;

	EACH (in, s->instances)
		if (service_instance_is_down(in, next) && !down)
			down = in;
	if (!report_health || services_stopping)
		return;
	if (!down && !service_is_up(s) && service_is_wanted(s))
		return;

	enum service_health health = HEALTH_GOOD;

	if (down)
		health = down->end == END_FAILED ? HEALTH_FAILED : HEALTH_CRASHING;
	if (health != s->reported_health)
		report_health(s, down);
	s->reported_health = health;
}

static void
review_essential(const struct service *s)
{
	const struct service_instance *in;
	bool failed = false;

	if (!service_is_wanted(s) || !s->config->essential || supervisor.phase != PHASE_SERVING)
		return;
	EACH (in, s->instances) {
		if (service_instance_is_wanted(in) && in->end == END_NONE)
			return;
		failed |= in->end == END_FAILED;
	}
	report_essential(s->name, failed);
}

/* Drops the instances that it no longer has, and then the service if it has left the file. */
static void
drop_unused(struct service *s)
{
	guint keep = s->config && !services_stopping ? s->config->instances : 0;

	while (s->instances->len > keep) {
		const struct service_instance *last = s->instances->pdata[s->instances->len - 1];

		if (last->keeper || last->dead_keeper || last->launch)
			return;
		g_ptr_array_remove_index(s->instances, s->instances->len - 1);
	}
	if (keep == 0 && !s->needed) {
		s->command = AS_CONFIGURED;
		record_command(s);
		service_remove(s);
	}
}

static void
close_unused_sockets(void)
{
	g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
	const struct service *s;
	char *address;

	EACH (s, services)
		if (service_is_wanted(s))
			EACH (address, s->config->listen)
				g_hash_table_add(used, address);
	sockets_keep_only(used);
}

static void
run_pass(void)
{
	int spawns = SPAWNS_PER_PASS;
	int64_t next = NEVER;
	struct service *s;
	struct service_instance *in;

	EACH (s, services)
		EACH (in, s->instances)
			service_instance_observe(in);
	order_stops();
	EACH (s, services) {
		EACH (in, s->instances) {
			int64_t due = service_instance_act(in, &spawns);

			next = MIN(next, due);
		}
	}
	close_unused_sockets();
	operations_review();
	for (guint i = services->len; i-- > 0;) {
		review_health(services->pdata[i], &next);
		review_essential(services->pdata[i]);
		drop_unused(services->pdata[i]);
	}
	deadline_no_later_than(&next_pass, next);
	if (on_stopped && services->len == 0)
		g_steal_pointer (&on_stopped)();
}

void
services_init(void (*on_essential_ended)(const char *service, bool failed))
{
	report_essential = on_essential_ended;
	held_sockets = socket_table_new();
	deadline_init(&next_pass, supervisor.base, run_pass);
	service_table_init();
	keepers_init(services_wake);
	service_records_load();
}

/* A keeper that has yet to answer holds the sockets, and will hand them over when it does. */
static bool
needs_sockets(const struct service_config *c)
{
	const struct service *s = service_find(c->name);
	const struct service_instance *in;

	if (!s)
		return c->autostart;
	EACH (in, s->instances)
		if (in->dead_keeper || (in->keeper && !in->keeper->answered))
			return false;
	return s->command == AS_CONFIGURED ? c->autostart || s->autostarted :
					     s->command == OPERATOR_STARTED;
}

static bool
blame_listen(const struct config *config, const struct service_config *c, GError **err)
{
	bool http_failed =
	    config->http_listen && !g_hash_table_contains(held_sockets, c->listen->pdata[0]);

	if (strcmp(c->name, GATEWAY_SERVICE) == 0)
		return config_blame(config, http_failed ? "http_listen" : "rpc_listen", err);
	return section_blame(
	    section_find(config->parsed, &service_section, c->name), "listen", err);
}

bool
service_prepare(const struct service_config *c, GError **err)
{
	return !needs_sockets(c) || sockets_bind(c, err);
}

/* The next pass closes those that turn out not to be wanted. */
static bool
bind_needed(const struct config *config, bool (*bind)(const struct service_config *, GError **),
    GError **err)
{
	const struct service_config *c;

	services_wake();
	EACH (c, config->services)
		if (needs_sockets(c) && !bind(c, err))
			return blame_listen(config, c, err);
	return true;
}

bool
services_prepare(const struct config *config, GError **err)
{
	return bind_needed(config, sockets_bind, err);
}

bool
services_try_ports(const struct config *config, GError **err)
{
	return bind_needed(config, sockets_bind_ports, err);
}

static void
configure(struct service *s, const struct service_config *c, bool differs)
{
	struct service_instance *in;
	const char *name;

	s->config = c;
	s->stop_timeout = c->stop_timeout;
	g_free(s->launch);
	s->launch = service_launch_digest(c);
	g_ptr_array_set_size(s->after, 0);
	EACH (name, c->after)
		g_ptr_array_add(s->after, service_get(name));
	service_get_instance(s, c->instances - 1);
	/*
	 * A process that is to be replaced keeps the checks and the stop signal that were meant for
	 * it.
	 */
	EACH (in, s->instances) {
		if (in->keeper && differs && (!in->launch || strcmp(in->launch, s->launch) == 0))
			keeper_define(in->keeper, c);
		s->autostarted |= keeper_is_busy(in->keeper);
	}
	s->autostarted |= c->autostart;
	record_log(s);
}

void
services_configure(const struct config *config)
{
	ASSERT_LOOP_THREAD();
	const struct service_config *c;
	struct service *s;

	EACH (s, services)
		if (!config_find_service(config, s->name))
			s->config = NULL;
	EACH (c, config->services) {
		s = service_get(c->name);
		configure(s, c, !s->config || !json_equal(s->config->section, c->section));
	}
	services_wake();
}

struct service_changes
services_compare(const struct config *fresh)
{
	struct service_changes changes = { g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new(),
		g_ptr_array_new() };
	const struct service_config *c;
	const struct service *s;

	EACH (c, fresh->services) {
		g_autofree char *launch = service_launch_digest(c);

		s = service_find(c->name);
		if (!s || !s->config)
			g_ptr_array_add(changes.added, c->name);
		else if (service_is_wanted(s) && strcmp(launch, s->launch) != 0)
			g_ptr_array_add(changes.restarted, c->name);
		else if (!json_equal(c->section, s->config->section))
			g_ptr_array_add(changes.changed, c->name);
	}
	EACH (s, services)
		if (s->config && !config_find_service(fresh, s->name))
			g_ptr_array_add(changes.removed, s->name);
	return changes;
}

void
service_changes_clear(struct service_changes *changes)
{
	g_ptr_array_unref(changes->added);
	g_ptr_array_unref(changes->removed);
	g_ptr_array_unref(changes->restarted);
	g_ptr_array_unref(changes->changed);
}

void
services_on_health_change(service_health_fn *callback)
{
	struct service *s;

	report_health = callback;
	EACH (s, services)
		s->reported_health = HEALTH_UNKNOWN;
	services_wake();
}

int64_t
services_stop(void (*done)(void))
{
	const struct service *s;
	int64_t longest = 0;

	services_stopping = true;
	on_stopped = done;
	services_wake();
	EACH (s, services)
		longest += is_busy(s) ? s->stop_timeout : 0;
	return longest;
}

bool
services_has_keeper(pid_t pid)
{
	const struct service *s;
	const struct service_instance *in;

	EACH (s, services)
		EACH (in, s->instances)
			if (in->keeper && in->keeper->pid == pid)
				return true;
	return false;
}

void
services_close(void)
{
	operations_close();
}

void
services_free(void)
{
	service_table_free();
	deadline_clear(&next_pass);
	g_clear_pointer(&held_sockets, g_hash_table_unref);
}

void
services_signal(const char *name, int sig)
{
	const struct service *s = service_find(name);
	const struct service_instance *in;

	if (!s)
		return;
	EACH (in, s->instances) {
		if (in->stage == STAGE_READY)
			keeper_signal(in->keeper, sig);
	}
}
