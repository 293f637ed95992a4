#include "supervisord/methods/read_files.h"

#include "lib/base/clock.h"
#include "supervisord/base/blocking.h"

#define READ_TIMEOUT (30 * SECOND)

struct reading {
	struct request *req;
	file_reader *read;
	char *path;
	json_t *args; /* a copy, for the other thread */
	json_t *page;
	GError *error;
};

static void
read_page(void *arg)
{
	struct reading *r = arg;

	r->page = r->read(r->path, r->args, &r->error);
}

static void
answer(void *arg, const GError *error)
{
	struct reading *r = arg;

	r->req->answer(r->req, error ? NULL : g_steal_pointer(&r->page), error ? error : r->error);
}

static void
reading_free(void *arg)
{
	struct reading *r = arg;

	g_free(r->path);
	json_decref(r->args);
	json_decref(r->page);
	g_clear_error(&r->error);
	g_free(r);
}

void
answer_from_files(struct request *req, file_reader *read, const char *path)
{
	static const struct blocking_type type = { read_page, answer, reading_free };
	struct reading *r = g_new(struct reading, 1);

	*r = (struct reading){ req, read, g_strdup(path), json_deep_copy(req->args) };
	blocking_call(&type, r->path, READ_TIMEOUT, r);
}
