#include "gateway/browser.h"

#include <inttypes.h>
#include <string.h>

#include "gateway/gateway.h"
#include "gateway/request.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#define SESSION_HEADER "X-Drover-Session"
#define SIGN_IN_BYTES_MAX 1024

static GUri *
parse_url(const char *url)
{
	return url ? g_uri_parse(url, G_URI_FLAGS_SCHEME_NORMALIZE, NULL) : NULL;
}

static bool
has_host(GUri *url, const char *host)
{
	return url && g_uri_get_host(url) && g_ascii_strcasecmp(g_uri_get_host(url), host) == 0;
}

static bool
has_same_place(GUri *a, GUri *b)
{
	return a && b && g_uri_get_host(b) && has_host(a, g_uri_get_host(b)) &&
	    g_uri_get_port(a) == g_uri_get_port(b);
}

/* With TLS, the browser has already compared the name with our certificate. */
static bool
is_our_host(GUri *asked, GUri *public_url)
{
	const char *host = asked ? g_uri_get_host(asked) : NULL;

	return host &&
	    (gateway.has_tls || g_hostname_is_ip_address(host) || has_host(asked, "localhost") ||
		has_host(asked, g_get_host_name()) || has_host(public_url, host));
}

bool
browser_check_site(struct evhttp_request *req, GError **err)
{
	const char *host = request_header(req, "Host"), *from = request_header(req, "Origin");
	g_autoptr(GUri) origin = parse_url(from);
	g_autoptr(GUri) public_url = parse_url(gateway.public_url);
	/* A proxy may have ended TLS, so the origin tells which port a bare Host means. */
	g_autofree char *url =
	    g_strconcat(origin ? g_uri_get_scheme(origin) : "http", "://", host, NULL);
	g_autoptr(GUri) asked = parse_url(url);

	if (!is_our_host(asked, public_url))
		return fail(err, ERR_FORBIDDEN,
		    "this server is not known by that name; use its address, or set public_url");
	return !from || has_same_place(origin, asked) || has_same_place(origin, public_url) ||
	    fail(err, ERR_FORBIDDEN,
		"the request comes from another site; if that is this one behind a proxy, set "
		"public_url");
}

/* Each session has a cookie of its own, since supervisors on one host share their cookies. */
static char *
cookie_prefix(const char *key)
{
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);

	return g_strdup_printf("drover_%.12s=", hash);
}

json_t *
browser_session(struct evhttp_request *req)
{
	const char *key = request_header(req, SESSION_HEADER), *all = request_header(req, "Cookie");

	if (!key)
		return NULL;

	g_autofree char *prefix = cookie_prefix(key);
	g_auto(GStrv) cookies = g_strsplit(all ? all : "", "; ", -1);
	json_t *session = json_pack("{so}", "session", value_str(key));

	for (char **cookie = cookies; *cookie; cookie++)
		if (g_str_has_prefix(*cookie, prefix))
			set_str(session, "cookie", *cookie + strlen(prefix));
	return session;
}

json_t *
browser_read_sign_in(struct evhttp_request *req, GError **err)
{
	size_t length;
	const char *body = request_body(req, &length);
	g_autoptr(json_t) given =
	    length <= SIGN_IN_BYTES_MAX ? json_loadb(body, length, 0, NULL) : NULL;

	if (json_object_size(given) == 1 && (get_str(given, "token") || get_str(given, "code")))
		return g_steal_pointer(&given);
	fail(err, ERR_INVALID, "to sign in, send a token or a link's code");
	return NULL;
}

/* With no Path, a cookie is for the folder that the page is in, whatever a proxy calls that. */
static void
add_cookie(struct evhttp_request *req, const char *key, const char *value, int64_t life)
{
	const char *origin = request_header(req, "Origin");
	bool is_secure = gateway.has_tls || (origin && g_str_has_prefix(origin, "https:"));
	g_autofree char *prefix = cookie_prefix(key);
	g_autofree char *cookie =
	    g_strdup_printf("%s%s; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s", prefix, value,
		life / SECOND, is_secure ? "; Secure" : "");

	evhttp_add_header(evhttp_request_get_output_headers(req), "Set-Cookie", cookie);
}

void
browser_set_cookie(struct evhttp_request *req, json_t *session)
{
	add_cookie(req, get_str(session, "key"), get_str(session, "cookie"),
	    get_int(session, "life_ms", 0));
	json_object_del(session, "cookie");
	json_object_del(session, "life_ms");
}

void
browser_clear_cookie(struct evhttp_request *req)
{
	const char *key = request_header(req, SESSION_HEADER);

	if (key)
		add_cookie(req, key, "", 0);
}
