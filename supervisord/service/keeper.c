#include "supervisord/service/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/os/socket.h"
#include "lib/os/spawn.h"
#include "proto/files/dir.h"
#include "supervisord/base/environment.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/service/sockets.h"

#define ANSWER_GRACE (5 * SECOND) /* beyond the time that the service itself may take */

static void (*report_news)(void);

void
keepers_init(void (*on_news)(void))
{
	report_news = on_news;
}

const struct run_state *
keeper_run_state(const struct keeper *k)
{
	return k && k->answered && k->run.number == k->asked ? &k->run : NULL;
}

bool
keeper_is_busy(const struct keeper *k)
{
	return k && (!keeper_run_state(k) || !k->run.ended);
}

static void
note_pid(struct keeper *k, pid_t pid)
{
	struct proc p;

	if (pid != k->pid && proc_read(pid, &p)) {
		k->pid = pid;
		k->start = p.start;
	}
}

static void
note_state(struct keeper *k, const json_t *body)
{
	run_state_clear(&k->run);
	k->run = run_state_from_json(body);
	note_pid(k, k->run.keeper_pid);
	if (!k->answered)
		k->asked = k->run.number;
	k->answered = true;
	if (keeper_run_state(k) && !k->exit_sent && (!k->stop_sent || k->run.ended))
		k->liveness.silent_at = 0;
}

static void
on_readable(evutil_socket_t fd, short what, void *arg)
{
	struct keeper *k = arg;
	struct message msg;
	int got;

	while ((got = service_link_receive(k->fd, &msg, held_sockets)) > 0) {
		if (strcmp(msg.method, "state") == 0)
			note_state(k, msg.body);
		message_clear(&msg);
	}
	if (got < 0) {
		k->gone = true;
		event_del(k->readable);
	}
	report_news();
}

static int
new_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

struct keeper *
keeper_adopt(const char *service, int instance)
{
	g_autofree char *folder = g_build_filename(supervisor.dir, SERVICES_FOLDER, NULL);
	g_autofree char *name = service_socket_name(service, instance);
	int fd = new_socket();

	if (fd < 0)
		return NULL;
	if (socket_connect_in(fd, folder, name) < 0) {
		int error = errno;

		close(fd);
		errno = error;
		return NULL;
	}
	struct keeper *k = g_new0(struct keeper, 1);

	k->socket_path = g_build_filename(folder, name, NULL);
	k->fd = fd;
	k->readable = event_new(supervisor.base, fd, EV_READ | EV_PERSIST, on_readable, k);
	event_add(k->readable, NULL);
	return k;
}

void
keeper_await_answer(struct keeper *k, int64_t deadline)
{
	struct pollfd answer = { k->fd, POLLIN };

	while (
	    !k->answered && !k->gone && poll(&answer, 1, (int)MAX(deadline - steady_now(), 0)) > 0)
		on_readable(k->fd, EV_READ, k);
}

void
keeper_free(struct keeper *k)
{
	if (k->gone)
		unlink(k->socket_path);
	event_free(k->readable);
	close(k->fd);
	run_state_clear(&k->run);
	g_free(k->socket_path);
	g_free(k);
}

/*
 * The socket is bound before its keeper exists, so there is no moment at which a supervisor that
 * follows us could overlook the keeper.
 */
static int
bind_socket(const char *service, int instance, GError **err)
{
	g_autofree char *folder = g_build_filename(supervisor.dir, SERVICES_FOLDER, NULL);
	g_autofree char *name = service_socket_name(service, instance);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	int fd = new_socket();

	g_mkdir_with_parents(folder, 0700);
	unlink(path);
	if (fd >= 0 && socket_bind_in(fd, folder, name) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;
	fail(err, ERR_INTERNAL, "cannot listen on %s: %s", path, g_strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

/* Returns its pid, or -1.  It gets the listening socket as its standard input. */
static pid_t
spawn_keeper(const char *service, int instance, const struct service_config *config, int listening,
    GError **err)
{
	g_autofree char *folder = dir_of_programs();
	g_autofree char *program = g_build_filename(folder, "drover-serviced", NULL);
	g_autofree char *number = g_strdup_printf("%d", instance);
	g_auto(GStrv) env = environment_for_children();
	char *argv[] = { program, supervisor.dir, (char *)service, number, NULL };

	return spawn(&(struct spawn){ argv, env, .input = listening }, err);
}

struct keeper *
keeper_start(const char *service, int instance, const struct service_config *config, GError **err)
{
	struct keeper *k = keeper_adopt(service, instance);

	if (k)
		return k;
	if (errno != ENOENT && errno != ECONNREFUSED) {
		fail(err, ERR_INTERNAL, "cannot look for its keeper: %s", g_strerror(errno));
		return NULL;
	}
	int listening = bind_socket(service, instance, err);
	if (listening < 0)
		return NULL;
	k = keeper_adopt(service, instance);
	if (!k)
		fail(err, ERR_INTERNAL, "cannot connect to its keeper: %s", g_strerror(errno));
	pid_t pid = k ? spawn_keeper(service, instance, config, listening, err) : -1;

	close(listening);
	if (pid < 0) {
		g_clear_pointer(&k, keeper_free);
		return NULL;
	}
	note_pid(k, pid);
	k->answered = k->run.ended = true;
	if (config)
		keeper_define(k, config);
	return k;
}

static void
expect_answer(struct keeper *k, int64_t within)
{
	k->liveness.timeout = within + ANSWER_GRACE;
	liveness_expect_first(&k->liveness, steady_now());
}

/* A detached supervisor's standard output is its own log, which it alone rotates. */
void
keeper_define(struct keeper *k, const struct service_config *config)
{
	json_t *section = json_copy(config->section);

	if (supervisor.detached && g_strcmp0(config->log, "stdout") == 0) {
		json_object_set_new(section, "log", value_printf("%s/" LOG_FILE, supervisor.dir));
		set_int(section, "log_size", 0);
	}
	service_link_send(k->fd, "define", json_pack("{so}", "section", section), NULL);
}

static json_t *
next_run(struct keeper *k)
{
	k->stop_sent = false;
	return json_pack("{sI}", "number", (json_int_t)++k->asked);
}

void
keeper_run(struct keeper *k, const char *launch, GHashTable *sockets, int64_t timeout)
{
	json_t *map = next_run(k);

	set_str(map, "launch", launch);
	service_link_send(k->fd, "run", map, sockets);
	expect_answer(k, timeout);
}

void
keeper_clean_up(struct keeper *k, pid_t dead_keeper, int64_t start)
{
	json_t *map = next_run(k);

	set_int(map, "pid", dead_keeper);
	set_int(map, "start", start);
	service_link_send(k->fd, "clean_up", map, NULL);
}

void
keeper_stop(struct keeper *k, int64_t stop_timeout)
{
	if (k->stop_sent)
		return;
	k->stop_sent = true;
	service_link_send(k->fd, "stop", NULL, NULL);
	expect_answer(k, stop_timeout);
}

void
keeper_signal(struct keeper *k, int sig)
{
	service_link_send(k->fd, "signal", json_pack("{si}", "number", sig), NULL);
}

void
keeper_check_socket(struct keeper *k)
{
	service_link_send(k->fd, "check_socket", NULL, NULL);
}

void
keeper_exit(struct keeper *k)
{
	if (k->exit_sent)
		return;
	k->exit_sent = true;
	service_link_send(k->fd, "exit", NULL, NULL);
	expect_answer(k, 0);
}

int64_t
keeper_watch(struct keeper *k)
{
	if (liveness_went_silent(&k->liveness, steady_now(), k->liveness.silent_at) && k->pid) {
		log_warn("the keeper of %s (pid %d) does not answer, and is killed",
		    strrchr(k->socket_path, '/') + 1, k->pid);
		proc_kill(&(struct proc){ .pid = k->pid, .start = k->start }, SIGKILL);
	}
	return k->liveness.silent_at ? k->liveness.silent_at : NEVER;
}
