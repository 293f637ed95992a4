#include "serviced/probe.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/os/library.h"
#include "serviced/child.h"
#include "serviced/keeper.h"

static struct {
	CURL *(*init)(void);
	CURLcode (*setopt)(CURL *curl, CURLoption option, ...);
	CURLcode (*perform)(CURL *curl);
} curl;

static bool
load_curl(GError **err)
{
	static const char *const files[] = { "libcurl.so.4", "libcurl-gnutls.so.4", NULL };
	static const struct symbol symbols[] = { { "curl_easy_init", &curl.init },
		{ "curl_easy_setopt", &curl.setopt }, { "curl_easy_perform", &curl.perform },
		{ 0 } };

	return library_load(files, symbols, err);
}

static size_t
discard_body(char *bytes, size_t size, size_t count, void *arg)
{
	return size * count;
}

/* Any status below 400 is good.  A proxy would tell nothing about the service, so none is used. */
static const char *
request(void)
{
	static char error[CURL_ERROR_SIZE];
	GError *err = NULL;

	if (!load_curl(&err))
		return err->message;
	g_autofree char *url = service_check_url(keeper.config, keeper.instance);
	CURL *handle = curl.init();

	curl.setopt(handle, CURLOPT_URL, url);
	curl.setopt(handle, CURLOPT_PROXY, "");
	curl.setopt(handle, CURLOPT_USERAGENT, "Drover/" PACKAGE_VERSION);
	curl.setopt(handle, CURLOPT_FAILONERROR, 1L);
	curl.setopt(handle, CURLOPT_CONNECT_ONLY, (long)(keeper.config->probe == PROBE_TCP));
	curl.setopt(handle, CURLOPT_WRITEFUNCTION, discard_body);
	curl.setopt(handle, CURLOPT_ERRORBUFFER, error);
	return curl.perform(handle) == CURLE_OK ? NULL : error;
}

void
probe_run(int started)
{
	if (keeper.config->probe == PROBE_COMMAND)
		child_exec_check(started);
	eventfd_write(started, 1);
	closefrom(STDERR_FILENO + 1);
	const char *error = request();
	if (error)
		dprintf(STDERR_FILENO, "%s\n", error);
	_exit(error ? 1 : 0);
}
