/*
 * A file changes its name at each rotation, and its inode may be used again at once.  So a cursor
 * knows its file by the inode together with the first line's time, and by when it was last written
 * in case it has gone altogether.
 */
#include "proto/files/service_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"

#define LINKS_FOLDER "run/service-logs"
#define TIME_LENGTH (sizeof "2027-01-01T08:30:00.000Z" - 1)
#define PAGE_SIZE_MAX (256 << 10) /* longer than any line that a keeper writes */
#define FILES_MAX 1001

struct log_file {
	int fd;
	uint64_t id;
	int64_t size, written_at; /* in nanoseconds */
};

struct reader {
	const char *name;
	GArray *files; /* of struct log_file, the newest first; none is empty */
	char *buffer;
	struct clock_text since; /* empty for no limit */

	guint at; /* the file that is being read; files->len if there is none */
	int64_t offset;
};

void
service_log_register(const char *dir, const char *service, const char *target)
{
	g_autofree char *folder = g_build_filename(dir, LINKS_FOLDER, NULL);
	g_autofree char *link = g_build_filename(folder, service, NULL);
	g_autofree char *present = g_file_read_link(link, NULL);

	if (g_strcmp0(present, target) == 0)
		return;
	g_mkdir_with_parents(folder, 0700);
	unlink(link);
	(void)!symlink(target, link);
}

char *
service_log_find(const char *dir, const char *service)
{
	g_autofree char *link = g_build_filename(dir, LINKS_FOLDER, service, NULL);

	return strchr(service, '/') ? NULL : g_file_read_link(link, NULL);
}

static void
close_file(void *file)
{
	close(((struct log_file *)file)->fd);
}

static struct log_file *
file_at(const struct reader *r, guint index)
{
	return &g_array_index(r->files, struct log_file, index);
}

static guint
index_of(const struct reader *r, uint64_t id)
{
	guint index = 0;

	while (index < r->files->len && file_at(r, index)->id != id)
		index++;
	return index;
}

/* Takes over the descriptor.  A file that is rotated while we open them is met twice. */
static void
add_file(struct reader *r, int fd)
{
	char first[TIME_LENGTH + 1] = "";
	struct stat st;

	if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && pread(fd, first, TIME_LENGTH, 0) > 0) {
		struct log_file file = { fd, ((uint64_t)g_str_hash(first) << 32) ^ st.st_ino,
			st.st_size, st.st_mtim.tv_sec * INT64_C(1000000000) + st.st_mtim.tv_nsec };

		if (index_of(r, file.id) == r->files->len) {
			g_array_append_val(r->files, file);
			return;
		}
	}
	close(fd);
}

/* Opens them up to the one with this id.  In the middle of a rotation, one number is missing. */
static bool
open_files(struct reader *r, const char *path, uint64_t until, GError **err)
{
	for (int number = 0, missing = 0; number < FILES_MAX && missing < 2; number++) {
		g_autofree char *name =
		    number ? g_strdup_printf("%s.%d", path, number) : g_strdup(path);
		int fd = open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

		if (fd < 0 && errno != ENOENT)
			return fail(err, errno == EACCES ? ERR_FORBIDDEN : ERR_INTERNAL,
			    "cannot read %s: %s", name, g_strerror(errno));
		missing = fd < 0 ? missing + 1 : 0;
		if (fd >= 0)
			add_file(r, fd);
		if (index_of(r, until) < r->files->len)
			break;
	}
	return true;
}

/* Returns what follows "TIME NAME[", or NULL if this is not a line of the service. */
static const char *
after_name(const struct reader *r, const char *line, size_t length)
{
	size_t name = strlen(r->name), prefix = TIME_LENGTH + 1 + name + 1;

	return length > prefix && line[TIME_LENGTH - 1] == 'Z' && line[prefix - 1] == '[' &&
		memcmp(line + TIME_LENGTH + 1, r->name, name) == 0 ?
	    line + prefix :
	    NULL;
}

static bool
is_too_old(const struct reader *r, const char *line)
{
	return strncmp(line, r->since.s, TIME_LENGTH) < 0;
}

/* Moves r->offset back over the lines that are wanted.  Returns false if it may have to go on. */
static bool
rewind_in_file(struct reader *r, int64_t *lines)
{
	while (r->offset > 0 && *lines > 0) {
		int64_t start = MAX(r->offset - PAGE_SIZE_MAX, 0), from = r->offset;
		ssize_t length = pread(file_at(r, r->at)->fd, r->buffer, r->offset - start, start);

		for (const char *end = r->buffer + MAX(length, 0); end > r->buffer && *lines > 0;) {
			const char *newline = memrchr(r->buffer, '\n', end - 1 - r->buffer);
			const char *line = newline ? newline + 1 : r->buffer;

			if (!newline && start > 0)
				break;
			if (end[-1] == '\n' && after_name(r, line, end - line)) {
				if (is_too_old(r, line))
					return true;
				--*lines;
			}
			r->offset = start + (line - r->buffer);
			end = line;
		}
		if (r->offset == from)
			r->offset = start;
	}
	return *lines == 0;
}

static void
seek_back(struct reader *r, int64_t lines)
{
	for (r->at = 0; r->at < r->files->len; r->at++) {
		r->offset = file_at(r, r->at)->size;
		if (rewind_in_file(r, &lines) || r->at == r->files->len - 1)
			return;
	}
}

/*
 * If the cursor's file is gone, what follows it is in the oldest of those that were written later.
 */
static void
seek_cursor(struct reader *r, uint64_t id, int64_t offset, int64_t written_at)
{
	r->at = index_of(r, id);
	r->offset = offset;
	if (r->at < r->files->len)
		return;
	r->offset = 0;
	for (guint i = 0; i < r->files->len && file_at(r, i)->written_at >= written_at; i++)
		r->at = i;
}

static void
add_line(const struct reader *r, json_t *lines, const char *line, const char *end)
{
	const char *instance = after_name(r, line, end - line);
	const char *stream = instance ? memmem(instance, end - instance, "] ", 2) : NULL;
	const char *text = stream ? memmem(stream, end - stream, ": ", 2) : NULL;

	if (text && !is_too_old(r, line))
		json_array_append_new(lines,
		    json_pack("{so so sI so so}", "time", value_bytes(line, TIME_LENGTH), "service",
			value_str(r->name), "instance",
			(json_int_t)g_ascii_strtoll(instance, NULL, 10), "stream",
			value_bytes(stream + 2, text - stream - 2), "text",
			value_bytes(text + 2, end - text - 2)));
}

/* Reads whole lines from the position on, and moves it.  Returns whether there may be more. */
static bool
read_page(struct reader *r, json_t *lines)
{
	ssize_t length = pread(file_at(r, r->at)->fd, r->buffer, PAGE_SIZE_MAX, r->offset);
	const char *line = r->buffer, *end = r->buffer + MAX(length, 0);

	for (const char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1)
		add_line(r, lines, line, newline);
	r->offset += line == r->buffer && length == PAGE_SIZE_MAX ? length : line - r->buffer;
	if (length == PAGE_SIZE_MAX || r->at == 0)
		return length == PAGE_SIZE_MAX;
	r->at--;
	r->offset = 0;
	return true;
}

static json_t *
cursor_of(const struct reader *r, const char *earlier)
{
	if (r->at == r->files->len)
		return value_str(earlier ? earlier : "0:0:0");
	const struct log_file *file = file_at(r, r->at);

	return value_printf(
	    "%" PRIu64 ":%" PRId64 ":%" PRId64, file->id, r->offset, file->written_at);
}

static bool
parse_cursor(const char *text, guint64 numbers[3], GError **err)
{
	g_auto(GStrv) words = g_strsplit(text, ":", -1);
	bool good = g_strv_length(words) == 3;

	for (int i = 0; good && i < 3; i++)
		good = g_ascii_string_to_unsigned(
		    words[i], 10, 0, i ? INT64_MAX : UINT64_MAX, &numbers[i], NULL);
	return good || fail(err, ERR_INVALID, "cursor: give that of the last reply, unchanged");
}

static int64_t
parse_moment(const char *text)
{
	int64_t ms = 0;

	if (duration_parse(text, &ms, NULL))
		return wall_now() - ms;
	return time_parse(text, &ms, NULL) ? ms : 0;
}

json_t *
service_log_read(const char *target, const json_t *request, GError **err)
{
	const char *cursor = get_str(request, "cursor"), *since = get_str(request, "since");
	g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct log_file));
	g_autofree char *buffer = g_malloc(PAGE_SIZE_MAX);
	struct reader r = { get_str(request, "name"), files, buffer };
	guint64 place[3] = { 0 };

	g_array_set_clear_func(files, close_file);
	if (strcmp(target, "stdout") == 0) {
		fail(err, ERR_WRONG_STATE,
		    "service %s has log = stdout; look where the supervisor's output goes", r.name);
		return NULL;
	}
	if ((cursor && !parse_cursor(cursor, place, err)) || !open_files(&r, target, place[0], err))
		return NULL;
	if (cursor) {
		seek_cursor(&r, place[0], (int64_t)place[1], (int64_t)place[2]);
	} else {
		if (since)
			r.since = time_text(MAX(parse_moment(since), 0));
		seek_back(&r, get_int(request, "lines", since ? INT64_MAX : SERVICE_LOG_LINES));
	}
	json_t *lines = json_array();
	bool more = r.at < files->len && read_page(&r, lines);

	return json_pack(
	    "{so so sb}", "lines", lines, "cursor", cursor_of(&r, cursor), "more", more);
}
