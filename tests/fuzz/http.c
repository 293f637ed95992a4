/* What the gateway reads of a request that libevent has parsed.  The input has a part a line. */
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <string.h>

#include "gateway/api.h"
#include "gateway/browser.h"
#include "gateway/gateway.h"
#include "supervisord/remote/secret_text.h"
#include "tests/fuzz/fuzz.h"

static const char *const headers[] = { "Host", "Origin", "Cookie", "X-Drover-Session",
	"Authorization", "X-Hub-Signature-256", "Idempotency-Key" };

#define PARTS (G_N_ELEMENTS(headers) + 2) /* the path comes first, and the body last */

static void
examine(struct evhttp_request *req)
{
	struct api_call call = { 0 };
	GError *err = NULL;

	accepted(browser_check_site(req, &err), &err);
	if (accepted(api_read_call(req, &call, &err), &err))
		g_assert(call.method && json_is_object(call.args));
	api_call_clear(&call);

	g_autoptr(json_t) session = browser_session(req), sign_in = browser_read_sign_in(req, &err);
	g_autofree char *name = api_token(req) ? token_text_name(api_token(req)) : NULL;

	accepted(sign_in != NULL, &err);
	g_assert(!session || get_str(session, "session"));
	g_assert(!name || strstr(api_token(req), name));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_auto(GStrv) parts = g_strsplit(text ? text : "", "\n", PARTS);

	if (g_strv_length(parts) != PARTS)
		return 0;

	struct evhttp_request *req = evhttp_request_new(NULL, NULL);

	gateway.public_url = "https://jobs.example/drover/";
	req->type = EVHTTP_REQ_POST;
	req->uri_elems = evhttp_uri_parse_with_flags(parts[0], EVHTTP_URI_NONCONFORMANT);
	for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
		if (*parts[i + 1])
			evhttp_add_header(req->input_headers, headers[i], parts[i + 1]);
	evbuffer_add(req->input_buffer, parts[PARTS - 1], strlen(parts[PARTS - 1]));
	if (req->uri_elems)
		examine(req);
	evhttp_request_free(req);
	return 0;
}
