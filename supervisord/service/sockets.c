#include "supervisord/service/sockets.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/os/socket.h"
#include "proto/service_link.h"
#include "supervisord/base/blocking.h"

#define BIND_TIMEOUT SECOND

GHashTable *held_sockets;

struct binding {
	char *address;
	int fd;
	GError *error;
};

static const char *
advice_for(int error)
{
	if (error == EADDRINUSE)
		return "stop what has it, even if that is this service, or choose another address";
	return error == EACCES ? "choose one that the supervisor's user may use" :
				 "correct the address";
}

static void
bind_now(void *arg)
{
	struct binding *b = arg;
	g_autoptr(GError) why = NULL;

	b->fd = socket_listen(b->address, &why);
	if (b->fd < 0)
		fail(&b->error, ERR_INVALID, "%s; %s", why->message, advice_for(errno));
}

static void
binding_free(void *arg)
{
	struct binding *b = arg;

	if (b->fd >= 0)
		close(b->fd);
	g_clear_error(&b->error);
	g_free(b->address);
	g_free(b);
}

/*
 * A reload must know at once whether it can have its sockets, so the loop waits for this.  A path
 * that hangs holds it up only once and briefly, since further calls for it fail until it answers.
 */
static bool
bind_and_hold(const char *address, GError **err)
{
	static const struct blocking_type type = { bind_now, .free = binding_free };
	struct binding *b = g_new(struct binding, 1);
	g_autoptr(GError) late = NULL;

	*b = (struct binding){ g_strdup(address), -1 };
	struct blocking *call =
	    blocking_wait(&type, address, *address == '/' ? BIND_TIMEOUT : MINUTE, b, &late);
	bool bound = !late && !b->error;

	if (bound) {
		socket_table_add(held_sockets, address, b->fd);
		b->fd = -1;
	} else if (late) {
		fail(err, ERR_INVALID, "cannot listen on %s: %s", address, late->message);
	} else {
		g_propagate_error(err, g_steal_pointer(&b->error));
	}
	blocking_release(call);
	return bound;
}

bool
sockets_bind(const struct service_config *config, GError **err)
{
	for (guint i = 0; i < config->listen->len; i++)
		if (socket_table_get(held_sockets, config->listen->pdata[i]) < 0 &&
		    !bind_and_hold(config->listen->pdata[i], err))
			return false;
	return true;
}

bool
sockets_bind_ports(const struct service_config *config, GError **err)
{
	for (guint i = 0; i < config->listen->len; i++) {
		const char *address = config->listen->pdata[i];

		if (*address != '/' && socket_table_get(held_sockets, address) < 0 &&
		    !bind_and_hold(address, err))
			return false;
	}
	return true;
}

GHashTable *
sockets_of(const struct service_config *config, GError **err)
{
	if (!sockets_bind(config, err))
		return NULL;
	GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < config->listen->len; i++)
		g_hash_table_insert(table, config->listen->pdata[i],
		    g_hash_table_lookup(held_sockets, config->listen->pdata[i]));
	return table;
}

static gboolean
is_not_in(void *address, void *fd, void *addresses)
{
	return !g_hash_table_contains(addresses, address);
}

void
sockets_keep_only(GHashTable *addresses)
{
	g_hash_table_foreach_remove(held_sockets, is_not_in, addresses);
}
