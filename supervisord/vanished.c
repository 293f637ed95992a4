/*
 * Not every file is here.  The audit log, the output and a keeper's record are made again by their
 * writers, and the SQLite store cannot be: see store/sqlite/files.c.
 */
#include "supervisord/vanished.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/os/pidfile.h"
#include "proto/files/dir.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/base/progress.h"
#include "supervisord/base/state.h"
#include "supervisord/config/config.h"
#include "supervisord/control/directory.h"
#include "supervisord/control/listener.h"
#include "supervisord/dispatch/node_id.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/pool/worker_record.h"
#include "supervisord/service/record.h"

static int directory_fd;
static struct dir_identity our_directory;

static bool
remake_pid_file(const char *path, GError **err)
{
	int fd = pidfile_take(path);

	if (fd < 0)
		return fail(err, ERR_INTERNAL, "%s", g_strerror(errno));
	close(supervisor.pid_fd);
	supervisor.pid_fd = fd;
	return true;
}

static bool
remake_socket(const char *path, GError **err)
{
	return listener_rebind(supervisor.dir, supervisor.socket_fd, err) &&
	    directory_secure(
		supervisor.dir, current_config.socket_group, current_config.names_users, err);
}

static void
check_file(const char *name, bool (*remake)(const char *path, GError **err))
{
	g_autofree char *path = g_build_filename(supervisor.dir, name, NULL);
	g_autoptr(GError) err = NULL;

	if (access(path, F_OK) == 0 || errno != ENOENT)
		return;

	g_autofree char *activity = g_strdup_printf("making the deleted %s again", name);
	g_autofree char *message = g_strdup_printf("%s was deleted, and has been made again", path);

	if (!remake(path, &err)) {
		if (progress_failed(activity, steady_now(), err->message))
			log_warn("%s: %s", activity, err->message);
		return;
	}
	progress_resumed(activity);
	log_warn("%s", message);
	audit(AUDIT_SUPERVISOR, "health_warn", NULL,
	    A_FIELDS(A_STR("reason", "file_deleted"), A_STR("message", message)));
}

/* Not if it is gone or is a new one, or another supervisor has made its pid file in it. */
static bool
directory_is_ours(void)
{
	g_autofree char *path = g_build_filename(supervisor.dir, PID_FILE, NULL);
	struct stat named, held;

	if (strcmp(dir_identity(supervisor.dir).s, our_directory.s) != 0)
		return false;
	return stat(path, &named) < 0 ||
	    (fstat(supervisor.pid_fd, &held) == 0 && named.st_ino == held.st_ino);
}

static void
on_tick(void)
{
	if (!directory_is_ours())
		return;
	check_file(PID_FILE, remake_pid_file);
	check_file(SOCKET_FILE, remake_socket);
	log_reopen();
	node_id_save(supervisor.dir, NULL);
	worker_records_restore();
	service_records_restore();
}

void
vanished_files_watch(void)
{
	/* It stays open, so that a new directory of the same name cannot get its inode. */
	directory_fd = open(supervisor.dir, O_PATH | O_CLOEXEC);
	our_directory = dir_identity(supervisor.dir);
	queue_watch(&(struct queue_watcher){ .tick = on_tick, .ticks_in_drain = true });
}

void
vanished_files_unwatch(void)
{
	close(directory_fd);
}
