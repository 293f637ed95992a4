#include "proto/service_link.h"

#include <errno.h>
#include <unistd.h>

#include "lib/os/socket.h"

char *
service_socket_name(const char *service, int instance)
{
	return g_strdup_printf("%s#%d.sock", service, instance);
}

json_t *
run_state_to_json(const struct run_state *s)
{
	json_t *map = json_object();

	set_int(map, "keeper_pid", s->keeper_pid);
	set_int(map, "number", s->number);
	set_str(map, "launch", s->launch);
	set_int(map, "pid", s->pid);
	set_int(map, "started_at", s->started_at);
	set_int(map, "began", s->began);
	set_bool(map, "ready", s->ready);
	set_bool(map, "stopping", s->stopping);
	set_bool(map, "stop_requested", s->stop_requested);
	set_bool(map, "ended", s->ended);
	set_int(map, "duration", s->duration);
	set_int(map, "status", s->status);
	set_str(map, "error", s->error);
	set_str(map, "log_error", s->log_error);
	set_str(map, "last_output", s->last_output);
	return map;
}

struct run_state
run_state_from_json(const json_t *map)
{
	return (struct run_state){
		.keeper_pid = (pid_t)get_int(map, "keeper_pid", 0),
		.number = get_int(map, "number", 0),
		.launch = g_strdup(get_str(map, "launch")),
		.pid = (pid_t)get_int(map, "pid", 0),
		.started_at = get_int(map, "started_at", 0),
		.began = get_int(map, "began", 0),
		.ready = get_bool(map, "ready"),
		.stopping = get_bool(map, "stopping"),
		.stop_requested = get_bool(map, "stop_requested"),
		.ended = get_bool(map, "ended"),
		.duration = get_int(map, "duration", 0),
		.status = (int)get_int(map, "status", NO_STATUS),
		.error = g_strdup(get_str(map, "error")),
		.log_error = g_strdup(get_str(map, "log_error")),
		.last_output = g_strdup(get_str(map, "last_output")),
	};
}

void
run_state_clear(struct run_state *s)
{
	g_free(s->launch);
	g_free(s->error);
	g_free(s->log_error);
	g_free(s->last_output);
	*s = (struct run_state){ .status = NO_STATUS };
}

static void
close_and_free(void *fd)
{
	close(*(int *)fd);
	g_free(fd);
}

GHashTable *
socket_table_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_and_free);
}

void
socket_table_add(GHashTable *table, const char *address, int fd)
{
	g_hash_table_insert(table, g_strdup(address), g_memdup2(&fd, sizeof fd));
}

int
socket_table_get(GHashTable *table, const char *address)
{
	const int *fd = g_hash_table_lookup(table, address);

	return fd ? *fd : -1;
}

bool
service_link_send(int fd, const char *method, json_t *map, GHashTable *sockets)
{
	g_autoptr(json_t) body = map ? map : json_object();
	g_autoptr(GString) packet = g_string_new(NULL);
	json_t *names = json_array();
	int fds[SOCKET_FDS_MAX];
	size_t count = 0;
	GHashTableIter iter;
	void *address, *held;

	if (sockets)
		g_hash_table_iter_init(&iter, sockets);
	while (
	    sockets && count < SOCKET_FDS_MAX && g_hash_table_iter_next(&iter, &address, &held)) {
		json_array_append_new(names, value_str(address));
		fds[count++] = *(int *)held;
	}
	json_object_set_new(body, "sockets", names);
	wire_notification(packet, method, body);
	return socket_send(fd, packet->str, packet->len, fds, count);
}

static void
keep_sockets(GHashTable *table, const json_t *names, const GArray *fds)
{
	for (guint i = 0; i < fds->len; i++) {
		const char *address = json_string_value(json_array_get(names, i));

		if (address && socket_table_get(table, address) < 0)
			socket_table_add(table, address, g_array_index(fds, int, i));
		else
			close(g_array_index(fds, int, i));
	}
}

int
service_link_receive(int fd, struct message *msg, GHashTable *table)
{
	g_autoptr(GString) packet = g_string_new(NULL);
	g_autoptr(GArray) fds = g_array_new(false, false, sizeof(int));
	ssize_t length = socket_receive(fd, packet, fds);
	struct inbox in = { 0 };

	/* A peer that closes with a message unread causes this error once, before what it sent. */
	if (length < 0 && (errno == EAGAIN || errno == ECONNRESET))
		return 0;
	if (length <= 0)
		return -1;
	inbox_add(&in, packet->str, length);
	bool valid = inbox_next(&in, msg, NULL) > 0 && msg->method && msg->body;
	inbox_clear(&in);
	keep_sockets(table, json_object_get(msg->body, "sockets"), fds);
	if (!valid)
		message_clear(msg);
	return valid ? 1 : -1;
}
