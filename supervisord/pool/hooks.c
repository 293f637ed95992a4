#include "supervisord/pool/hooks.h"
#include "supervisord/base/state.h"

struct pool_hooks pool_hooks;

static struct event *changed;

void
pool_set_hooks(const struct pool_hooks *given)
{
	pool_hooks = *given;
}

static void
on_changed(evutil_socket_t fd, short what, void *arg)
{
	if (pool_hooks.changed)
		pool_hooks.changed();
}

void
hooks_changed_soon(void)
{
	if (!changed)
		changed = evtimer_new(supervisor.base, on_changed, NULL);
	event_active(changed, EV_TIMEOUT, 0);
}

void
hooks_free(void)
{
	g_clear_pointer(&changed, event_free);
}
