#include "supervisord/dispatch/start_note.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/os/proc.h"

#define ADDED_MAX 65536

/* The file has the id of the boot, and then the ids of jobs as they are in memory. */
static struct {
	char *path;
	int fd;
	size_t added;
	GHashTable *inherited; /* NULL if there was no file of this boot */
} note = { .fd = -1 };

void
start_note_open(const char *dir)
{
	g_autofree char *bytes = NULL;
	size_t size, at = strlen(proc_boot_id());

	note.path = g_build_filename(dir, "run", "started", NULL);
	if (at == 0 || !g_file_get_contents(note.path, &bytes, &size, NULL) ||
	    !g_str_has_prefix(bytes, proc_boot_id()))
		return;
	note.inherited = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	for (; at + sizeof(int64_t) <= size; at += sizeof(int64_t))
		g_hash_table_add(note.inherited, g_memdup2(bytes + at, sizeof(int64_t)));
}

static void
close_file(void)
{
	if (note.fd >= 0)
		close(note.fd);
	note.fd = -1;
}

void
start_note_close(void)
{
	close_file();
	g_clear_pointer(&note.path, g_free);
	g_clear_pointer(&note.inherited, g_hash_table_unref);
}

enum start
start_note_find(int64_t job)
{
	if (!note.inherited)
		return START_UNKNOWN;
	return g_hash_table_contains(note.inherited, &job) ? START_HAPPENED : START_NEVER;
}

bool
start_note_is_due(void)
{
	return note.fd < 0 || note.added > ADDED_MAX;
}

/* Nothing may follow a write that was cut short. */
static bool
append(const void *bytes, size_t size)
{
	if (note.fd >= 0 && size > 0 && write(note.fd, bytes, size) != (ssize_t)size)
		close_file();
	return note.fd >= 0;
}

void
start_note_replace(const GArray *jobs)
{
	g_autofree char *folder = g_path_get_dirname(note.path);
	g_autofree char *draft = g_strconcat(note.path, ".new", NULL);

	close_file();
	g_mkdir_with_parents(folder, 0700);
	note.fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	note.added = 0;
	if (append(proc_boot_id(), strlen(proc_boot_id())) &&
	    append(jobs->data, jobs->len * sizeof(int64_t)) && rename(draft, note.path) == 0)
		return;
	close_file();
	unlink(draft);
}

bool
start_note_add(const GArray *jobs)
{
	note.added += jobs->len;
	return append(jobs->data, jobs->len * sizeof(int64_t));
}
