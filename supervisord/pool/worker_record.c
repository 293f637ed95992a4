/*
 * A note in DIR/run/workers for each living worker, so that the next supervisor knows who may come
 * back.  Notes are never flushed: what loses them ends the workers too.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "supervisord/base/log.h"
#include "supervisord/pool/process.h"

static const char *home;

static char *
note_path(pid_t pid)
{
	return g_strdup_printf("%s/run/workers/%d", home, pid);
}

void
roster_write(const struct process *p)
{
	if (!p->pid)
		return;

	g_autofree char *path = note_path(p->pid);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(json_t) note = json_pack("{ss si sI ss? ss? sb si sI sI}", "scope", proc_scope(),
	    "pid", p->pid, "start", (json_int_t)p->start, "pool", p->pool, "marker", p->marker,
	    "custom", p->custom, "speaker", p->speaker, "timeout_ms", (json_int_t)p->timeout,
	    "lease_ms", (json_int_t)p->lease);

	value_dump(text, note);
	g_string_append_c(text, '\n');
	g_mkdir_with_parents(folder, 0700);

	/* Written over, not emptied first: that needs no new block, and leaves no instant without.
	 */
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || write(fd, text->str, text->len) < 0)
		log_warn("cannot write %s: %s; the jobs of this worker would not survive a restart",
		    path, g_strerror(errno));
	if (fd >= 0)
		close(fd);
}

void
roster_remove(const struct process *p)
{
	g_autofree char *path = note_path(p->pid);

	unlink(path);
}

static bool
adopt(const json_t *note)
{
	struct proc now;

	if (!str_is(note, "scope", proc_scope()) ||
	    !proc_read((pid_t)get_int(note, "pid", 0), &now) ||
	    now.start != get_int(note, "start", -1) || (now.dead && now.parent != getpid()))
		return false;

	struct process *p = process_new(now.pid, now.start);

	p->pool = g_strdup(get_str(note, "pool"));
	p->marker = g_strdup(get_str(note, "marker"));
	p->custom = get_bool(note, "custom");
	p->speaker = (pid_t)get_int(note, "speaker", 0);
	p->timeout = get_int(note, "timeout_ms", 0);
	p->lease = get_int(note, "lease_ms", 0);
	p->child = now.parent == getpid(); /* after a restart in place */
	p->missing = p->speaker;
	process_watch(p);
	if (p->pool) {
		log_info("adopted worker %d of pool %s, to be drained", p->pid, p->pool);
		process_drain(p);
	}
	return true;
}

void
roster_adopt(const char *dir)
{
	g_autofree char *folder = g_strconcat(dir, "/run/workers", NULL);
	g_autoptr(GDir) notes = g_dir_open(folder, 0, NULL);

	home = dir;
	for (const char *name; notes && (name = g_dir_read_name(notes));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		g_autoptr(json_t) note = json_load_file(path, JSON_DISABLE_EOF_CHECK, NULL);

		if (!adopt(note))
			unlink(path);
	}
}
