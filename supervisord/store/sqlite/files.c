#include "supervisord/store/sqlite/files.h"

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "supervisord/base/log.h"

/* Without the last one, another program that opened the database would damage it. */
static const char *const suffixes[] = { "", "-wal", "-shm" };

static _Atomic ino_t inodes[G_N_ELEMENTS(suffixes)];
static atomic_bool rescued;

static ino_t
inode_of(const char *path, const char *suffix)
{
	char name[PATH_MAX];
	struct stat st;

	snprintf(name, sizeof name, "%s%s", path, suffix);
	return stat(name, &st) == 0 ? st.st_ino : 0;
}

void
sqlite_files_remember(const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		inodes[i] = inode_of(path, suffixes[i]);
}

void
sqlite_files_keep_orphaned_log(const char *path)
{
	g_autofree char *log = g_strconcat(path, "-wal", NULL);
	g_autofree char *kept = g_strconcat(log, ".orphaned", NULL);
	struct stat st;

	if ((stat(path, &st) == 0 ? st.st_size > 0 : errno != ENOENT) || stat(log, &st) < 0 ||
	    st.st_size == 0 || rename(log, kept) < 0)
		return;
	log_warn(
	    "%s is missing or empty, and the log with its last changes is kept as %s", path, kept);
}

static void
save_copy(sqlite3 *writer, const char *copy)
{
	char *sql = sqlite3_mprintf("VACUUM INTO %Q", copy);

	unlink(copy);
	rescued = sqlite3_exec(writer, sql, NULL, NULL, NULL) == SQLITE_OK;
	sqlite3_free(sql);
}

static char *
on_database_lost(const char *path, sqlite3 *writer)
{
	g_autofree char *copy = g_strconcat(path, ".rescued", NULL);
	g_autofree char *word = text_shell_word(path);

	if (writer && !rescued)
		save_copy(writer, copy);
	if (!rescued)
		return g_strdup_printf(
		    "%s was deleted or replaced while in use; put it back, or stop and start",
		    path);
	return g_strdup_printf(
	    "%1$s was deleted or replaced while in use, and its jobs are saved in a copy; to go on "
	    "with them, stop Drover, run this and start: rm -f %2$s-wal %2$s-shm; mv %2$s.rescued "
	    "%2$s",
	    path, word);
}

/* A checkpoint moves what only the deleted log holds into the database. */
static char *
on_log_lost(const char *path, const char *suffix, sqlite3 *writer)
{
	if (writer)
		sqlite3_wal_checkpoint_v2(writer, NULL, SQLITE_CHECKPOINT_FULL, NULL, NULL);
	return g_strdup_printf(
	    "%s%s was deleted or replaced while in use; restart Drover, which loses no job", path,
	    suffix);
}

char *
sqlite_files_check(const char *path, sqlite3 *writer)
{
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		ino_t opened = inodes[i];

		if (opened && inode_of(path, suffixes[i]) != opened)
			return i == 0 ? on_database_lost(path, writer) :
					on_log_lost(path, suffixes[i], writer);
	}
	rescued = false;
	return NULL;
}
