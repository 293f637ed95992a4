/*
 * A keeper numbers its runs, which are the times that it has started the service's program.  A
 * launch is a digest of the settings that a run was started with.
 */
#include "supervisord/service/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "proto/files/dir.h"
#include "proto/files/service_log.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"

#define UNKNOWN_KEEPER (-1)
#define ANSWER_TIMEOUT (2 * SECOND) /* for all the keepers together */

static const char *const command_suffixes[] = {
	[OPERATOR_STARTED] = "started", [OPERATOR_STOPPED] = "stopped"
};

static bool write_failed; /* and has yet to be made good */

static char *
instance_path(const struct service_instance *in)
{
	return g_strdup_printf(
	    "%s/" SERVICES_FOLDER "/%s#%d.json", supervisor.dir, in->service->name, in->number);
}

/*
 * It is not truncated first, which on a full disk could leave it empty.  Readers ignore the rest.
 */
static bool
write_file(const char *path, const char *text)
{
	g_autofree char *folder = g_path_get_dirname(path);

	g_mkdir_with_parents(folder, 0700);
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	bool written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);

	if (!written && !write_failed)
		log_warn("cannot write %s: %s; the next supervisor may not know of this", path,
		    g_strerror(errno));
	write_failed |= !written;
	if (fd >= 0)
		close(fd);
	return written;
}

/* A copy of the directory must not take the original's keepers for its own. */
static char *
scope(void)
{
	return g_strdup_printf("%s %s", proc_scope(), dir_identity(supervisor.dir).s);
}

static char *
instance_text(const struct service_instance *in)
{
	const struct keeper *k = in->keeper;
	g_autoptr(json_t) record = json_object();
	g_autofree char *ours = scope();
	GString *text = g_string_new(NULL);

	set_str(record, "scope", ours);
	set_int(record, "keeper", in->dead_keeper || !k ? in->dead_keeper : k->pid);
	set_int(record, "keeper_start", in->dead_keeper || !k ? in->dead_keeper_start : k->start);
	/* The last of the keeper's runs whose end has been dealt with. */
	set_int(record, "counted", k ? k->asked - (in->stage != STAGE_ENDED) : 0);
	set_int(record, "end", in->end);
	set_str(record, "launch", in->launch);
	set_int(record, "crashes", in->crashes);
	set_int(record, "brief_crashes", in->brief_crashes);
	set_str(record, "error", in->error);
	value_dump(text, record);
	g_string_append_c(text, '\n');
	return g_string_free(text, false);
}

void
record_instance(struct service_instance *in)
{
	g_autofree char *path = instance_path(in);
	g_autofree char *text =
	    in->keeper || in->dead_keeper || in->launch ? instance_text(in) : NULL;

	if (!text)
		unlink(path);
	else if (g_strcmp0(text, in->recorded) != 0 && !write_file(path, text))
		g_clear_pointer(&text, g_free);
	g_free(in->recorded);
	in->recorded = g_steal_pointer(&text);
}

void
record_command(const struct service *s)
{
	for (enum operator_command c = OPERATOR_STARTED; c <= OPERATOR_STOPPED; c++) {
		g_autofree char *path = g_strdup_printf(
		    "%s/" SERVICES_FOLDER "/%s.%s", supervisor.dir, s->name, command_suffixes[c]);

		if (c == s->command)
			write_file(path, "");
		else
			unlink(path);
	}
}

static bool
is_missing(const char *path)
{
	return access(path, F_OK) < 0 && errno == ENOENT;
}

/* There may be thousands, so one instance stands for all: people delete the folder, not a file. */
static bool
files_were_deleted(void)
{
	const struct service *s;
	const struct service_instance *in;

	EACH (s, services) {
		EACH (in, s->instances) {
			g_autofree char *path = instance_path(in);

			if (in->keeper && !in->keeper->exit_sent && in->keeper->answered)
				return is_missing(path) || is_missing(in->keeper->socket_path);
		}
	}
	g_autofree char *folder = g_build_filename(supervisor.dir, SERVICES_FOLDER, NULL);

	return services->len > 0 && is_missing(folder) && g_mkdir_with_parents(folder, 0700) == 0;
}

void
record_log(const struct service *s)
{
	g_autofree char *log = s->config ? service_log_target(s) : NULL;

	if (log)
		service_log_register(supervisor.dir, s->name, log);
}

void
service_records_restore(void)
{
	struct service *s;
	struct service_instance *in;
	bool complete = true;

	if (!write_failed && !files_were_deleted())
		return;
	EACH (s, services) {
		record_command(s);
		record_log(s);
		EACH (in, s->instances) {
			g_clear_pointer(&in->recorded, g_free);
			record_instance(in);
			complete &= in->recorded || !in->launch;
			if (in->keeper && is_missing(in->keeper->socket_path))
				keeper_check_socket(in->keeper);
		}
	}
	write_failed = !complete;
}

/* Pid 1 that was not restarted in place is in a new container, whatever its namespace is called. */
static bool
is_in_scope(const json_t *record)
{
	g_autofree char *ours = scope();

	return str_is(record, "scope", ours) && (getpid() != 1 || supervisor.restarted);
}

/* Takes up an adopted keeper's run where the last supervisor left it. */
static void
resume_run(struct service_instance *in, int64_t counted)
{
	const struct run_state *run = keeper_run_state(in->keeper);

	if (run && run->ended && run->number <= counted)
		in->stage = STAGE_ENDED;
	else if (run && !run->launch)
		in->stage = STAGE_CLEANING;
	else if (run)
		in->stage = run->ready ? STAGE_READY : STAGE_STARTED;
	if (run && run->launch) {
		g_free(in->launch);
		in->launch = g_strdup(run->launch);
	}
}

static void
load_instance(struct service_instance *in, int64_t deadline)
{
	g_autofree char *path = instance_path(in);
	g_autoptr(json_t) record = json_load_file(path, JSON_DISABLE_EOF_CHECK, NULL);

	/* Its socket alone may show that a keeper has died, if its record could not be written. */
	pid_t unrecorded = record ? 0 : in->dead_keeper;

	if (!is_in_scope(record)) {
		g_clear_pointer(&record, json_decref);
		unlink(path);
	}
	in->end = (enum instance_end)get_int(record, "end", END_NONE);
	in->launch = g_strdup(get_str(record, "launch"));
	in->crashes = (int)get_int(record, "crashes", 0);
	in->brief_crashes = (int)get_int(record, "brief_crashes", in->crashes);
	in->error = g_strdup(get_str(record, "error"));
	in->dead_keeper = (pid_t)get_int(record, "keeper", unrecorded);
	in->dead_keeper_start = get_int(record, "keeper_start", 0);
	if (in->keeper) {
		keeper_await_answer(in->keeper, deadline);
		/* One that has not said who it is, is taken to be the one on record. */
		if (!in->keeper->pid || in->keeper->pid == in->dead_keeper) {
			in->keeper->pid = in->dead_keeper;
			in->keeper->start = in->dead_keeper_start;
			in->dead_keeper = 0;
		}
		in->stage = STAGE_ASKED;
		resume_run(in, get_int(record, "counted", 0));
	}
	in->has_run = in->keeper && in->launch;
}

/* Reads one name of the folder, which is NAME.SUFFIX or NAME#N.SUFFIX. */
static void
load_name(const char *folder, const char *file)
{
	const char *dot = strrchr(file, '.'), *hash = strchr(file, '#');
	g_autofree char *name = dot ? g_strndup(file, (hash ? hash : dot) - file) : NULL;
	g_autofree char *digits = hash && hash < dot ? g_strndup(hash + 1, dot - hash - 1) : NULL;
	guint64 number;

	for (enum operator_command c = OPERATOR_STARTED; c <= OPERATOR_STOPPED; c++)
		if (dot && !hash && strcmp(dot + 1, command_suffixes[c]) == 0)
			service_get(name)->command = c;
	if (!digits ||
	    !g_ascii_string_to_unsigned(digits, 10, 0, SERVICE_INSTANCES_MAX, &number, NULL))
		return;
	struct service_instance *in = service_get_instance(service_get(name), (int)number);
	g_autofree char *path = g_build_filename(folder, file, NULL);

	if (strcmp(dot, ".sock") == 0 && !(in->keeper = keeper_adopt(name, in->number)) &&
	    errno == ECONNREFUSED) {
		in->dead_keeper = UNKNOWN_KEEPER;
		unlink(path);
	}
}

void
service_records_load(void)
{
	g_autofree char *folder = g_build_filename(supervisor.dir, SERVICES_FOLDER, NULL);
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	struct service *s;
	struct service_instance *in;

	for (const char *file; dir && (file = g_dir_read_name(dir));)
		load_name(folder, file);
	int64_t deadline = steady_now() + ANSWER_TIMEOUT;
	EACH (s, services)
		EACH (in, s->instances)
			load_instance(in, deadline);
}
