#include "gateway/page.h"

#include <event2/buffer.h>
#include <glib.h>
#include <string.h>

#include "gateway/page_files.h"
#include "gateway/request.h"

static const char *const fixed_headers[][2] = {
	{ "Content-Security-Policy",
	    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
	    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	    "require-trusted-types-for 'script'; trusted-types 'none'" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Referrer-Policy", "same-origin" },
	{ "X-Content-Type-Options", "nosniff" },
	/* A browser asks each time whether its copy is good, so an upgrade shows at once. */
	{ "Cache-Control", "no-cache" },
	{ "Vary", "Accept-Encoding" },
};

static const struct page_file *
find_file(const char *path)
{
	for (const struct page_file *file = page_files; file->path; file++)
		if (g_strcmp0(file->path, path) == 0)
			return file;
	return NULL;
}

static bool
header_has(struct evhttp_request *req, const char *name, const char *word)
{
	const char *value = request_header(req, name);

	return value && word && strstr(value, word);
}

bool
page_serve(struct evhttp_request *req)
{
	const struct page_file *file = find_file(request_path(req));
	struct evkeyvalq *headers = evhttp_request_get_output_headers(req);

	if (!file)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(fixed_headers); i++)
		evhttp_add_header(headers, fixed_headers[i][0], fixed_headers[i][1]);
	if (file->etag)
		evhttp_add_header(headers, "ETag", file->etag);
	if (header_has(req, "If-None-Match", file->etag)) {
		evhttp_send_reply(req, HTTP_NOTMODIFIED, NULL, NULL);
		return true;
	}

	bool compress = file->gzipped.data && header_has(req, "Accept-Encoding", "gzip");
	const struct page_bytes *body = compress ? &file->gzipped : &file->plain;

	evhttp_add_header(headers, "Content-Type", file->type);
	if (compress)
		evhttp_add_header(headers, "Content-Encoding", "gzip");
	evbuffer_add_reference(
	    evhttp_request_get_output_buffer(req), body->data, body->size, NULL, NULL);
	evhttp_send_reply(req, HTTP_OK, NULL, NULL);
	return true;
}
