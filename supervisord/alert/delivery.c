#include "supervisord/alert/delivery.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/mail.h"
#include "lib/base/text.h"
#include "lib/os/spawn.h"
#include "proto/courier.h"
#include "supervisord/base/environment.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"

#define BACKOFF_MAX (5 * MINUTE)

struct delivery {
	pid_t pid;  /* -1 if the courier did not start */
	int output; /* a file in memory, or -1 */
	char *error;
	struct event *failed; /* reports that it did not start */
	delivery_done_fn *done;
	void *arg;
};

static const char *courier_path;
static GList *deliveries;

void
deliveries_init(const char *workerd)
{
	courier_path = workerd;
}

static char *
payload(const struct alert *to, char **addresses, const struct alert_message *m)
{
	if (to->transport == TRANSPORT_MAIL)
		return mail_compose(addresses, m->subject, m->text);
	return to->transport == TRANSPORT_URL ? alert_message_encode(m) : g_strdup(m->text);
}

/* Returns a file in memory that holds the text, or -1. */
static int
input_file(const char *text)
{
	int fd = memfd_create("drover-message", MFD_CLOEXEC);
	ssize_t length = (ssize_t)strlen(text);

	if (fd < 0 || pwrite(fd, text, length, 0) == length)
		return fd;
	close(fd);
	return -1;
}

static char **
courier_arguments(const struct alert *to, char **addresses)
{
	g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
	g_autofree char *timeout = g_strdup_printf("%" PRId64, to->timeout);

	g_strv_builder_add_many(
	    argv, courier_path, COURIER_OPTION, timeout, transport_names[to->transport], NULL);
	if (addresses)
		g_strv_builder_addv(argv, (const char **)addresses);
	return g_strv_builder_end(argv);
}

static char **
courier_environment(const struct alert *to, const struct alert_message *m)
{
	char **env =
	    g_environ_setenv(environment_for_children(), "DROVER_DIR", supervisor.dir, true);

	if (to->transport != TRANSPORT_MAIL)
		env = g_environ_setenv(env, COURIER_TARGET, to->target, true);
	if (to->transport == TRANSPORT_COMMAND) {
		env = g_environ_setenv(env, "DROVER_EVENT", m->event ? m->event : "", true);
		env = g_environ_setenv(env, "DROVER_SUBJECT", m->subject, true);
	}
	return env;
}

static bool
start_courier(
    struct delivery *d, const struct alert *to, const struct alert_message *m, GError **err)
{
	g_auto(GStrv) addresses = NULL;

	if (to->transport == TRANSPORT_MAIL && !(addresses = mail_addresses(to->target, err)))
		return false;

	g_autofree char *text = payload(to, addresses, m);
	g_auto(GStrv) argv = courier_arguments(to, addresses), env = courier_environment(to, m);

	d->output = memfd_create("drover-courier", MFD_CLOEXEC);

	int input = d->output < 0 ? -1 : input_file(text);

	if (input < 0)
		return fail(err, ERR_INTERNAL, "cannot start a courier: %s", g_strerror(errno));
	d->pid = spawn(&(struct spawn){ argv, env, .input = input, .output = d->output }, err);
	close(input);
	return d->pid > 0;
}

static void
finish(struct delivery *d, const char *error)
{
	deliveries = g_list_remove(deliveries, d);
	if (d->output >= 0)
		close(d->output);
	d->done(d->arg, error);
	g_clear_pointer(&d->failed, event_free);
	g_free(d->error);
	g_free(d);
}

static void
on_not_started(evutil_socket_t fd, short what, void *arg)
{
	struct delivery *d = arg;

	finish(d, d->error);
}

void
delivery_start(
    const struct alert *to, const struct alert_message *m, delivery_done_fn *done, void *arg)
{
	ASSERT_LOOP_THREAD();
	g_autoptr(GError) err = NULL;
	struct delivery *d = g_new(struct delivery, 1);

	*d = (struct delivery){ .pid = -1, .output = -1, .done = done, .arg = arg };
	deliveries = g_list_prepend(deliveries, d);
	if (start_courier(d, to, m, &err))
		return;
	d->error = text_escape(err->message);
	d->failed = evtimer_new(supervisor.base, on_not_started, d);
	event_active(d->failed, EV_TIMEOUT, 0);
}

int64_t
delivery_backoff(int64_t tries)
{
	return MIN(SECOND << CLAMP(tries - 1, 0, 10), BACKOFF_MAX);
}

static char *
courier_error(const struct delivery *d, int status)
{
	char said[2048] = "";
	g_autofree char *how = wait_status_text(status);

	(void)!pread(d->output, said, sizeof said - 1, 0);
	return *g_strstrip(said) ? text_escape(said) : g_strconcat("its courier ", how, NULL);
}

static struct delivery *
find_delivery(pid_t pid)
{
	for (GList *l = deliveries; l; l = l->next)
		if (((struct delivery *)l->data)->pid == pid)
			return l->data;
	return NULL;
}

bool
is_courier(pid_t pid)
{
	return find_delivery(pid) != NULL;
}

void
delivery_reaped(pid_t pid, int status)
{
	struct delivery *d = find_delivery(pid);

	d->error = status == 0 ? NULL : courier_error(d, status);
	finish(d, d->error);
}

bool
deliveries_are_running(void)
{
	return deliveries != NULL;
}

void
deliveries_close(void)
{
	while (deliveries)
		finish(
		    deliveries->data, "the supervisor is stopping, and does not wait to find out");
}
