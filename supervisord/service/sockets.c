#include "supervisord/service/sockets.h"

#include <errno.h>

#include "lib/base/error.h"
#include "lib/os/socket.h"
#include "proto/service_link.h"

GHashTable *held_sockets;

static const char *
advice_for(int error)
{
	if (error == EADDRINUSE)
		return "stop what has it, even if that is this service, or choose another address";
	return error == EACCES ? "choose one that the supervisor's user may use" :
				 "correct the address";
}

bool
sockets_bind(const struct service_config *config, GError **err)
{
	for (guint i = 0; i < config->listen->len; i++) {
		const char *address = config->listen->pdata[i];
		g_autoptr(GError) why = NULL;

		if (socket_table_get(held_sockets, address) >= 0)
			continue;
		int fd = socket_listen(address, &why);
		if (fd < 0)
			return fail(err, ERR_INVALID, "%s; %s", why->message, advice_for(errno));
		socket_table_add(held_sockets, address, fd);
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
