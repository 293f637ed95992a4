#include "proto/files/keeper_record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/os/proc.h"
#include "proto/files/dir.h"

#define PREFIX "keeper-"
#define RECORD_SIZE 160 /* fixed, so that each write covers all of the previous one */

static char *
record_path(const char *dir, pid_t keeper)
{
	return g_strdup_printf("%s/run/" PREFIX "%d", dir, keeper);
}

int
keeper_record_create(const char *dir, pid_t keeper)
{
	g_autofree char *path = record_path(dir, keeper);
	g_autofree char *parent = g_path_get_dirname(path);

	mkdir(parent, 0700);
	return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

bool
keeper_record_write(int fd, const struct keeper_record *r)
{
	char line[RECORD_SIZE];
	int len =
	    snprintf(line, sizeof line, "%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %s",
		proc_scope(), r->start, r->written_at, r->job, r->attempt, r->dir.s);

	len = MIN(len, RECORD_SIZE - 1);
	memset(line + len, ' ', sizeof line - len);
	line[sizeof line - 1] = '\n';
	return pwrite(fd, line, sizeof line, 0) == sizeof line;
}

void
keeper_record_remove(const char *dir, pid_t keeper)
{
	g_autofree char *path = record_path(dir, keeper);

	unlink(path);
}

static bool
out_of_descriptors(const GError *err)
{
	return err->code == G_FILE_ERROR_MFILE || err->code == G_FILE_ERROR_NFILE;
}

/* A record of release 0.1.0 names no directory, but a living keeper has it as its argument. */
static bool
is_of_directory(const char *dir, pid_t keeper, const char *identity)
{
	if (*identity != '\0')
		return strcmp(identity, dir_identity(dir).s) == 0;

	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", keeper), *words = NULL;
	gsize len;

	if (!g_file_get_contents(path, &words, &len, NULL) || len <= sizeof KEEPER_NAME ||
	    strcmp(words, KEEPER_NAME) != 0)
		return true;
	return strcmp(dir_identity(words + sizeof KEEPER_NAME).s, dir_identity(dir).s) == 0;
}

bool
keeper_record_read(const char *dir, struct keeper_record *r)
{
	g_autofree char *path = record_path(dir, r->session);
	g_autofree char *line = NULL;
	g_autoptr(GError) err = NULL;
	gsize len;

	if (!g_file_get_contents(path, &line, &len, &err))
		return !out_of_descriptors(err);
	char *at = strchr(line, ' ');
	if (len != RECORD_SIZE || at == NULL)
		return true;
	*at++ = '\0';

	struct keeper_record read = { .session = r->session };

	read.start = strtoll(at, &at, 10);
	read.written_at = strtoll(at, &at, 10);
	read.job = strtoll(at, &at, 10);
	read.attempt = strtoll(at, &at, 10);
	if (strcmp(line, proc_scope()) == 0 && is_of_directory(dir, r->session, g_strstrip(at)))
		*r = read;
	return true;
}

GArray *
keeper_record_list(const char *dir)
{
	g_autofree char *path = g_build_filename(dir, "run", NULL);
	g_autoptr(GError) err = NULL;
	g_autoptr(GDir) run = g_dir_open(path, 0, &err);
	g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct keeper_record));

	if (run == NULL)
		return out_of_descriptors(err) ? NULL : g_steal_pointer(&records);
	for (const char *name; (name = g_dir_read_name(run)) != NULL;) {
		if (!g_str_has_prefix(name, PREFIX))
			continue;
		struct keeper_record r = { .session =
					       (pid_t)strtol(name + strlen(PREFIX), NULL, 10) };
		if (r.session <= 1)
			continue;
		if (!keeper_record_read(dir, &r))
			return NULL;
		g_array_append_val(records, r);
	}
	return g_steal_pointer(&records);
}
