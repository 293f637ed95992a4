#include <glib.h>
#include <string.h>

#include "lib/base/url.h"

#define AS_WRITTEN (G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED)

char *
url_host(const char *url)
{
	char *host = NULL;

	g_uri_split(url, AS_WRITTEN, NULL, NULL, &host, NULL, NULL, NULL, NULL, NULL);
	return host;
}

char *
url_redact(const char *url)
{
	g_autofree char *scheme = NULL, *userinfo = NULL, *host = NULL, *path = NULL;
	g_autofree char *query = NULL, *fragment = NULL;
	int port;

	if (!g_uri_split(url, AS_WRITTEN | G_URI_FLAGS_NON_DNS, &scheme, &userinfo, &host, &port,
		&path, &query, &fragment, NULL) ||
	    !host)
		return g_strdup(REDACTED);
	if (!userinfo && !query && !fragment)
		return g_strdup(url);

	/* The path is added here because g_uri_join() refuses some that a relaxed split gives. */
	g_autofree char *origin =
	    g_uri_join(AS_WRITTEN, scheme, userinfo ? REDACTED : NULL, host, port, "", NULL, NULL);

	return g_strconcat(origin, path, query || fragment ? "?" REDACTED : "", NULL);
}

/*
 * Returns where the password of user:password@ starts, or NULL, and sets *end to its end.
 * g_uri_split() cannot do this: libpq takes a list of hosts and ports, and gives # no meaning.
 */
static const char *
find_password(const char *url, const char **end)
{
	const char *scheme = strstr(url, "://"), *user = scheme ? scheme + 3 : url;
	const char *at = memrchr(user, '@', strcspn(user, "/"));

	/* A password with a slash in it is malformed, but no less secret. */
	if (!at)
		at = memrchr(user, '@', strcspn(user, "?"));

	const char *colon = at ? memchr(user, ':', at - user) : NULL;

	*end = at;
	return colon ? colon + 1 : NULL;
}

char *
url_redact_password(const char *url)
{
	const char *end, *password = find_password(url, &end);
	g_autofree char *text = password ?
	    g_strdup_printf("%.*s" REDACTED "%s", (int)(password - url), url, end) :
	    g_strdup(url);
	g_auto(GStrv) parts = g_strsplit(text, "?", 2);
	g_auto(GStrv) params = g_strsplit(parts[0] && parts[1] ? parts[1] : "", "&", -1);

	if (!strstr(text, "://") && strcasestr(text, "password"))
		return g_strdup(REDACTED);
	if (!params[0])
		return g_steal_pointer(&text);
	for (char **p = params; *p; p++) {
		g_autofree char *key = g_uri_unescape_segment(*p, strchrnul(*p, '='), NULL);

		if (key && strcasestr(key, "password")) {
			g_free(*p);
			*p = g_strconcat(key, "=" REDACTED, NULL);
		}
	}

	g_autofree char *query = g_strjoinv("&", params);

	return g_strconcat(parts[0], "?", query, NULL);
}
