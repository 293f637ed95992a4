#include <errno.h>

#include "lib/base/error.h"
#include "proto/wire.h"
#include "supervisord/control/outbox.h"

#define USUAL_MESSAGE_SIZE 500

/* Running out of memory is fatal here, as it is in GLib: a dropped reply would hang its client. */
void
outbox_init(struct outbox *out)
{
	*out = (struct outbox){ .bytes = evbuffer_new() };
	if (!out->bytes)
		g_error("out of memory");
}

void
outbox_clear(struct outbox *out)
{
	g_clear_pointer(&out->bytes, evbuffer_free);
	out->unread = 0;
}

size_t
outbox_length(const struct outbox *out)
{
	return out->bytes ? evbuffer_get_length(out->bytes) : 0;
}

void
outbox_add(struct outbox *out, const GString *bytes)
{
	if (evbuffer_add(out->bytes, bytes->str, bytes->len) < 0)
		g_error("out of memory");
}

void
outbox_add_notification(struct outbox *out, const char *method, const json_t *map)
{
	g_autoptr(GString) message = g_string_sized_new(USUAL_MESSAGE_SIZE);

	wire_notification(message, method, map);
	outbox_add(out, message);
}

void
outbox_add_reply(struct outbox *out, uint32_t id, const json_t *result, const GError *error)
{
	g_autoptr(GString) message = g_string_sized_new(USUAL_MESSAGE_SIZE);

	wire_reply(message, id, result, error);
	if (message->len > MESSAGE_MAX) {
		g_autoptr(GError) large = NULL;

		fail(&large, ERR_TOO_LARGE, "the answer is over the limit of 4 MiB; ask for less");
		wire_reply(g_string_truncate(message, 0), id, NULL, large);
	}
	outbox_add(out, message);
	out->unread += message->len;
}

ssize_t
outbox_write(struct outbox *out, int fd)
{
	/* This cannot raise SIGPIPE, which main() ignores. */
	int n = evbuffer_write(out->bytes, fd);

	if (n > 0)
		out->unread = 0;
	return n < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : n;
}
