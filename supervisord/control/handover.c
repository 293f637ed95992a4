#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "supervisord/base/log.h"
#include "supervisord/control/handover.h"

/*
 * For each client the file holds this header, the unparsed bytes and the unsent bytes.  Releases
 * hand over to each other, so the format must not change.
 */
struct header {
	guint32 fd, in_len, out_len;
};

static GQueue clients;

void
handover_add(int fd, const void *in, size_t in_len, const void *out, size_t out_len)
{
	struct handover_client *c = g_new(struct handover_client, 1);

	*c = (struct handover_client){ fd, g_string_new_len(in, (gssize)in_len),
		g_string_new_len(out, (gssize)out_len) };
	g_queue_push_tail(&clients, c);
}

const GList *
handover_clients(void)
{
	return clients.head;
}

void
handover_clear(void)
{
	for (struct handover_client *c; (c = g_queue_pop_head(&clients)); g_free(c)) {
		g_string_free(c->unparsed, true);
		g_string_free(c->unsent, true);
	}
}

static void
set_descriptor_flags(int flags)
{
	for (const GList *l = clients.head; l; l = l->next)
		fcntl(((struct handover_client *)l->data)->fd, F_SETFD, flags);
}

static bool
write_all(int file, const void *data, size_t len)
{
	return len == 0 || write(file, data, len) == (ssize_t)len;
}

int
handover_save(void)
{
	int file = memfd_create("clients", MFD_CLOEXEC);
	bool whole = file >= 0;

	for (const GList *l = clients.head; whole && l; l = l->next) {
		const struct handover_client *c = l->data;
		struct header h = { c->fd, c->unparsed->len, c->unsent->len };

		whole = write_all(file, &h, sizeof h) &&
		    write_all(file, c->unparsed->str, h.in_len) &&
		    write_all(file, c->unsent->str, h.out_len);
	}
	if (whole) {
		set_descriptor_flags(0);
		return file;
	}
	log_warn("the restart disconnects all clients: %s", g_strerror(errno));
	if (file >= 0)
		close(file);
	return -1;
}

void
handover_load(int file)
{
	struct header h;

	lseek(file, 0, SEEK_SET);
	while (read(file, &h, sizeof h) == sizeof h) {
		size_t len = (size_t)h.in_len + h.out_len;
		g_autofree char *bytes = g_malloc(len + 1);

		if (read(file, bytes, len) != (ssize_t)len)
			break;
		handover_add((int)h.fd, bytes, h.in_len, bytes + h.in_len, h.out_len);
	}
	close(file);
	set_descriptor_flags(FD_CLOEXEC);
}
