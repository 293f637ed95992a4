#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "supervisord/base/log.h"
#include "supervisord/control/handover.h"

/* The file has, for each client, this and then the bytes.  The next release must read it. */
struct header {
	guint32 fd, in_len, out_len;
};

static void
clear(void *element)
{
	struct spared *client = element;

	g_string_free(client->unparsed, true);
	g_string_free(client->unsent, true);
}

GArray *
spared_new(void)
{
	GArray *clients = g_array_new(false, false, sizeof(struct spared));

	g_array_set_clear_func(clients, clear);
	return clients;
}

void
spared_add(GArray *clients, int fd, const void *in, size_t in_len, const void *out, size_t out_len)
{
	struct spared client = { fd, g_string_new_len(in, (gssize)in_len),
		g_string_new_len(out, (gssize)out_len) };

	g_array_append_val(clients, client);
}

static bool
put(int file, const void *data, size_t len)
{
	return len == 0 || write(file, data, len) == (ssize_t)len;
}

int
spared_save(const GArray *clients)
{
	int file = memfd_create("clients", MFD_CLOEXEC);
	bool whole = file >= 0;

	for (guint i = 0; whole && i < clients->len; i++) {
		const struct spared *c = &g_array_index(clients, struct spared, i);
		struct header h = { c->fd, c->unparsed->len, c->unsent->len };

		whole = put(file, &h, sizeof h) && put(file, c->unparsed->str, h.in_len) &&
		    put(file, c->unsent->str, h.out_len);
	}
	if (whole)
		return file;
	log_warn("the restart disconnects all clients: %s", g_strerror(errno));
	if (file >= 0)
		close(file);
	return -1;
}

void
spared_load(GArray *clients, int file)
{
	struct header h;

	lseek(file, 0, SEEK_SET);
	while (read(file, &h, sizeof h) == sizeof h) {
		size_t len = (size_t)h.in_len + h.out_len;
		g_autofree char *bytes = g_malloc(len + 1);

		if (read(file, bytes, len) != (ssize_t)len)
			break;
		spared_add(clients, (int)h.fd, bytes, h.in_len, bytes + h.in_len, h.out_len);
	}
	close(file);
}
