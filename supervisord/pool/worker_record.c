#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/value.h"
#include "proto/files/dir.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/pool/worker_record.h"

static char *
record_path(pid_t pid)
{
	return g_strdup_printf("%s/run/workers/%d", supervisor.dir, pid);
}

void
worker_record_write(struct process *p)
{
	if (!p->pid)
		return;

	g_autofree char *path = record_path(p->pid);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(json_t) record = json_pack("{ss ss si sI ss? ss? sb si sI sI}", "scope",
	    proc_scope(), "dir", dir_identity(supervisor.dir).s, "pid", p->pid, "start",
	    (json_int_t)p->start, "pool", p->pool, "marker", p->marker, "custom", p->own_command,
	    "speaker", p->hello_pid, "timeout_ms", (json_int_t)p->liveness.timeout, "lease_ms",
	    (json_int_t)p->lease);

	if (p->user)
		set_str(record, "user", p->user);
	value_dump(text, record);
	g_string_append_c(text, '\n');
	g_mkdir_with_parents(folder, 0700);

	/* It is not truncated first, which would need a new block and leave it empty meanwhile. */
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	p->has_record = fd >= 0 && write(fd, text->str, text->len) >= 0;
	if (!p->has_record)
		log_warn("cannot write %s: %s; the jobs of this worker would not survive a restart",
		    path, g_strerror(errno));
	if (fd >= 0)
		close(fd);
}

void
worker_records_restore(void)
{
	struct process *p;

	EACH (p, processes) {
		g_autofree char *path = record_path(p->pid);

		if (!p->dead && p->has_record && access(path, F_OK) < 0)
			worker_record_write(p);
	}
}

void
worker_record_remove(const struct process *p)
{
	g_autofree char *path = record_path(p->pid);

	unlink(path);
}

/*
 * A copy of a live directory has the records of the original's workers.  Those of release 0.1.0 do
 * not name their directory, but the environment of a pool's worker does.
 */
static bool
is_of_this_directory(const json_t *record, pid_t pid)
{
	struct dir_identity ours = dir_identity(supervisor.dir);

	if (get_str(record, "dir"))
		return str_is(record, "dir", ours.s);

	g_autofree char *dir = get_str(record, "pool") ? proc_getenv(pid, "DROVER_DIR") : NULL;

	return !dir || !*dir || strcmp(dir_identity(dir).s, ours.s) == 0;
}

/* Returns false if the record is unreadable, or its process is gone or is not ours. */
static bool
load_record(const json_t *record)
{
	struct proc now;

	if (!str_is(record, "scope", proc_scope()) ||
	    !proc_read((pid_t)get_int(record, "pid", 0), &now) ||
	    now.start != get_int(record, "start", -1) || (now.dead && now.parent != getpid()) ||
	    !is_of_this_directory(record, now.pid))
		return false;

	struct process *p = process_new(now.pid, now.start);

	p->pool = g_strdup(get_str(record, "pool"));
	p->user = g_strdup(get_str(record, "user"));
	p->marker = g_strdup(get_str(record, "marker"));
	p->own_command = get_bool(record, "custom");
	p->hello_pid = (pid_t)get_int(record, "speaker", 0);
	p->liveness.timeout = get_int(record, "timeout_ms", 0);
	p->lease = get_int(record, "lease_ms", 0);
	p->is_child = now.parent == getpid(); /* after a restart in place */
	p->missing = p->hello_pid;
	return true;
}

void
worker_records_load(void)
{
	g_autofree char *folder = g_strconcat(supervisor.dir, "/run/workers", NULL);
	g_autoptr(GDir) records = g_dir_open(folder, 0, NULL);

	for (const char *name; records && (name = g_dir_read_name(records));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		g_autoptr(json_t) record = json_load_file(path, JSON_DISABLE_EOF_CHECK, NULL);

		if (!load_record(record))
			unlink(path);
	}
}
