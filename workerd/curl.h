/*
 * Runs libcurl's transfers in the worker's event loop.  The library is loaded on first use, because
 * linking it would cost every worker 8 ms at its start, and 6 MiB.
 */
#pragma once

#include <curl/curl.h>
#include <glib.h>
#include <stdbool.h>

#define CURL_FUNCTIONS(X) \
	X(global_init) \
	X(global_cleanup) \
	X(easy_init) \
	X(easy_setopt) \
	X(easy_perform) \
	X(easy_getinfo) \
	X(easy_strerror) \
	X(easy_cleanup) \
	X(slist_append) \
	X(slist_free_all) \
	X(multi_init) \
	X(multi_setopt) \
	X(multi_add_handle) \
	X(multi_remove_handle) \
	X(multi_socket_action) \
	X(multi_assign) \
	X(multi_info_read) \
	X(multi_cleanup)

/* curl.easy_init() is curl_easy_init(), and so on. */
extern struct curl {
#define DECLARE(name) __typeof__(curl_##name) *(name);
	CURL_FUNCTIONS(DECLARE)
#undef DECLARE
} curl;

bool curl_load(GError **err);

/* Sets the URL, and the options that every request of Drover's has. */
void curl_set_url(CURL *easy, const char *url);

/*
 * Loads libcurl and makes the one multi handle, through which transfers share connections.  Later
 * calls do nothing.  When a transfer ends, done gets its CURLOPT_PRIVATE, and must remove it.
 */
bool transfers_init(void (*done)(void *private, CURLcode code), GError **err);
void transfers_free(void);

bool transfer_add(CURL *easy);
void transfer_remove(CURL *easy);
