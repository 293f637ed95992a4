/* The commands backup and restore.  They only carry bytes; the supervisor knows the format. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/common/ctl.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/output.h"
#include "ctl/ui/progress.h"
#include "proto/requests.h"

#define NAMES_SHOWN 10

/* A regular file is written under another name, so that its own is never that of half a backup. */
struct target {
	const char *name; /* as it was typed */
	char *path, *temporary;
	FILE *file;
};

static bool
cannot(const char *verb, const char *name, GError **err)
{
	return fail(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL, "cannot %s %s: %s", verb,
	    name, g_strerror(errno));
}

static bool
is_file_of_supervisor(const struct ctl *ctl, const struct stat *file)
{
	static const char *const names[] = { "drover.db", "drover.db-wal", "drover.db-shm",
		"drover.conf", "drover.pid" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *path = g_build_filename(ctl->dir, names[i], NULL);
		struct stat st;

		if (stat(path, &st) == 0 && st.st_dev == file->st_dev && st.st_ino == file->st_ino)
			return true;
	}
	return false;
}

static bool
open_target(struct ctl *ctl, struct target *t, GError **err)
{
	struct stat st;
	bool exists = stat(t->name, &st) == 0;

	if (strcmp(t->name, "-") == 0) {
		t->file = stdout;
		return (!is_terminal(stdout) && !ctl->json) ||
		    ctl_usage_error(
			ctl, err, "\"-\" needs a pipe or a file as stdout, and no --json");
	}
	if (exists && is_file_of_supervisor(ctl, &st))
		return ctl_usage_error(ctl, err, "%s is in use; name a file to write to", t->name);
	if (exists && !S_ISREG(st.st_mode))
		return (t->file = fopen(t->name, "we")) || cannot("write", t->name, err);
	t->path = exists ? realpath(t->name, NULL) : NULL;
	t->path = t->path ? t->path : g_strdup(t->name);
	t->temporary = g_strconcat(t->path, ".partial-XXXXXX", NULL);

	int fd = g_mkstemp_full(t->temporary, O_WRONLY | O_CLOEXEC, 0600);

	return (fd >= 0 && (t->file = fdopen(fd, "w"))) || cannot("write", t->name, err);
}

static void
sync_folder_of(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	int fd = open(folder, O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

static bool
commit_target(struct target *t, GError **err)
{
	if (fflush(t->file) != 0 ||
	    (t->temporary && (fsync(fileno(t->file)) < 0 || rename(t->temporary, t->path) < 0)))
		return cannot("write", t->name, err);
	if (t->temporary)
		sync_folder_of(t->path);
	g_clear_pointer(&t->temporary, g_free);
	return true;
}

static void
close_target(struct target *t)
{
	if (t->file && t->temporary)
		unlink(t->temporary);
	if (t->file && t->file != stdout)
		fclose(t->file);
	g_free(t->temporary);
	g_free(t->path);
}

static json_t *
receive_backup(struct ctl *ctl, struct target *t, GError **err)
{
	for (int64_t offset = 0;;) {
		g_autoptr(json_t) args = json_pack("{sI}", "offset", (json_int_t)offset);
		g_autoptr(json_t) reply = client_query(&ctl->client, "backup", args, err);
		const json_t *data = json_object_get(reply, "data");
		size_t len = json_string_length(data);

		if (!reply)
			return NULL;
		if (get_bool(reply, "done"))
			return json_pack("{so sO sI}", "file", value_str(t->name), "jobs",
			    json_object_get(reply, "jobs"), "bytes", (json_int_t)offset);
		if (len > 0 && fwrite(json_string_value(data), 1, len, t->file) < len) {
			cannot("write", t->name, err);
			return NULL;
		}
		offset += (int64_t)len;
	}
}

static void
show_backup(struct ctl *ctl, const json_t *result)
{
	int64_t jobs = get_int(result, "jobs", 0);
	g_autofree char *size =
	    g_format_size_full(get_int(result, "bytes", 0), G_FORMAT_SIZE_IEC_UNITS);

	if (!str_is(result, "file", "-"))
		print_line("backed up %" PRId64 " job%s to %s (%s)", jobs, jobs == 1 ? "" : "s",
		    get_str(result, "file"), size);
}

static bool
run_backup(struct ctl *ctl, GError **err)
{
	struct target t = { ctl_operand(ctl, 0) };

	interrupt_catch();

	g_autoptr(json_t) result = open_target(ctl, &t, err) ? receive_backup(ctl, &t, err) : NULL;
	bool ok = result && commit_target(&t, err);

	close_target(&t);
	return ok && show_result(ctl, g_steal_pointer(&result), show_backup);
}

/* A piece with no data marks the end. */
static json_t *
send_backup(struct ctl *ctl, int fd, const char *name, GError **err)
{
	g_autofree char *data = g_malloc(BACKUP_PIECE_MAX);
	struct progress progress = { 0 };
	struct stat st = { 0 };

	fstat(fd, &st);
	for (int64_t offset = 0;;) {
		ssize_t len = read(fd, data, BACKUP_PIECE_MAX);

		if (len < 0) {
			cannot("read", name, err);
			return NULL;
		}

		g_autoptr(json_t) args = json_pack("{sI so sb}", "offset", (json_int_t)offset,
		    "data", value_bytes(data, len), "resume", get_bool(ctl->options, "resume"));
		g_autoptr(json_t) reply = client_change(&ctl->client, "restore", args, err);

		if (!reply && (*err)->code != ERR_OUTCOME_UNKNOWN)
			g_prefix_error(err, "%s was not restored, and nothing was changed: ", name);
		if (!reply || get_bool(reply, "done"))
			return g_steal_pointer(&reply);
		offset += len;
		progress_show(&progress, offset >> 20, st.st_size >> 20, "MiB");
	}
}

static void
show_paused(struct ctl *ctl, const json_t *names, const char *kind)
{
	g_autofree char *prefix = ctl_command_prefix(ctl);
	size_t count = json_array_size(names);

	if (count > 0)
		print_line("%zu %s%s paused; to go on:", count, kind, count == 1 ? " is" : "s are");
	for (size_t i = 0; i < MIN(count, NAMES_SHOWN); i++) {
		g_autofree char *word =
		    text_shell_word(json_string_value(json_array_get(names, i)));

		print_line("  %s %s resume %s", prefix, kind, word);
	}
	if (count > NAMES_SHOWN)
		print_line("  and so on; see: %s %s list", prefix, kind);
}

static void
show_restore(struct ctl *ctl, const json_t *result)
{
	int64_t jobs = get_int(result, "jobs", 0), stalled = get_int(result, "stalled", 0);
	g_autofree char *hosts = join_strings(json_object_get(result, "other_hosts"), ", ");

	print_line("restored %" PRId64 " job%s, as of %s on %s", jobs, jobs == 1 ? "" : "s",
	    local_text(get_time(result, "backup_time")).s, get_str(result, "backup_host"));
	if (stalled > 0)
		print_line("%" PRId64 " that %s running then %s stalled", stalled,
		    stalled == 1 ? "was" : "were", stalled == 1 ? "has" : "have");
	show_paused(ctl, json_object_get(result, "paused_queues"), "queue");
	show_paused(ctl, json_object_get(result, "paused_schedules"), "schedule");
	if (*hosts)
		print_warning(
		    "some jobs can run only on %s; if this machine takes the place of one, "
		    "set host_name to that name in drover.conf",
		    hosts);
}

static bool
run_restore(struct ctl *ctl, GError **err)
{
	const char *name = ctl_operand(ctl, 0);
	bool is_stdin = strcmp(name, "-") == 0;
	int fd = is_stdin ? STDIN_FILENO : open(name, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return cannot("read", name, err);

	json_t *result = send_backup(ctl, fd, is_stdin ? "the input" : name, err);

	progress_erase();
	json_object_del(result, "done");
	if (!is_stdin)
		close(fd);
	return show_result(ctl, result, show_restore);
}

const struct command cmd_backup = {
	.name = "backup",
	.group = GROUP_SUPERVISOR,
	.summary = "copy the store to a file, while it runs",
	.usage = "FILE",
	.details = "The copy is of one moment, and restores to SQLite or PostgreSQL.  "
		   "FILE gets mode 0600, and is replaced only by a whole backup.  \"-\" is stdout.",
	.example = "droverctl backup /var/backups/drover.bak",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_backup,
};

const struct command cmd_restore = {
	.name = "restore",
	.group = GROUP_SUPERVISOR,
	.summary = "load a backup into a store that has no jobs",
	.usage = "FILE [--resume]",
	.details = "All of it is restored, or none.  Jobs keep their ids, and those that were "
		   "running have stalled.  Without --resume, queues and schedules are paused.  "
		   "\"-\" is stdin.",
	.example = "droverctl restore /var/backups/drover.bak --resume",
	.options = FIELD_TABLES(restore_fields),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_restore,
};
