/*
 * drover-gateway speaks HTTP and TLS, so that the supervisor need not.  The supervisor runs it as a
 * service, and passes it the listening sockets.  It knows no token and decides no right.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "gateway/gateway.h"
#include "gateway/http.h"
#include "gateway/relay.h"
#include "gateway/throttle.h"
#include "gateway/tls.h"
#include "lib/base/text.h"
#include "lib/os/fd_limit.h"
#include "lib/os/sd_notify.h"
#include "proto/flags.h"
#include "proto/settings.h"

#define EXIT_USAGE 2

static const struct field option_fields[] = {
	{ "dir", FIELD_PATH, "DIR", "the supervisor's directory" },
	{ "http_fd", FIELD_INT, "FD", "serve HTTP on this listening socket", .max = 1023 },
	{ "rpc_fd", FIELD_INT, "FD", "serve the msgpack protocol on this one", .max = 1023 },
	{ "tls_cert", FIELD_PATH, "FILE", "the certificate and its chain" },
	{ "tls_key", FIELD_PATH, "FILE", "its key" },
	{ "public_url", FIELD_NAME, "URL", "its address behind a proxy" },
	{ "help", FIELD_BOOL, NULL, "print this" },
	{ "version", FIELD_BOOL, NULL, "print the version" },
	{ 0 },
};

static bool
load_certificate(const json_t *options)
{
	const char *cert = get_str(options, "tls_cert"), *key = get_str(options, "tls_key");
	g_autoptr(GError) err = NULL;

	if (!cert)
		return true;
	if (tls_load(cert, key ? key : cert, &err))
		gateway_log("using the certificate in %s", cert);
	else
		gateway_log("%s", err->message);
	return !err;
}

static void
on_signal(evutil_socket_t sig, short what, void *options)
{
	if (sig != SIGHUP)
		event_base_loopbreak(gateway.base);
	else if (!load_certificate(options))
		gateway_log("the previous certificate stays in use");
}

static void
serve(json_t *options)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM };
	struct event *handlers[G_N_ELEMENTS(signals)];

	gateway.base = event_base_new();
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
		handlers[i] = evsignal_new(gateway.base, signals[i], on_signal, options);
		evsignal_add(handlers[i], NULL);
	}
	if (json_object_get(options, "http_fd"))
		http_start((int)get_int(options, "http_fd", -1));
	if (json_object_get(options, "rpc_fd"))
		relay_start((int)get_int(options, "rpc_fd", -1));
	systemd_notify("READY=1");
	event_base_dispatch(gateway.base);

	relay_stop();
	http_stop();
	throttle_free();
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		event_free(handlers[i]);
	event_base_free(gateway.base);
	tls_free();
}

int
main(int argc, char **argv)
{
	g_autoptr(json_t) options = json_object();
	g_autoptr(GError) err = NULL;

	if (!flags_parse(FIELD_TABLES(option_fields), argv + 1, options, &err)) {
		gateway_log("drover-gateway: %s", err->message);
		return EXIT_USAGE;
	}
	if (get_bool(options, "version")) {
		puts("drover-gateway " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}
	gateway.dir = get_str(options, "dir");
	gateway.public_url = get_str(options, "public_url");
	gateway.has_tls = get_str(options, "tls_cert");
	if (get_bool(options, "help") || !gateway.dir) {
		puts("The supervisor runs drover-gateway when http_listen or rpc_listen is set.\n");
		flags_help(FIELD_TABLES(option_fields));
		return get_bool(options, "help") ? EXIT_SUCCESS : EXIT_USAGE;
	}
	signal(SIGPIPE, SIG_IGN);
	fd_limit_raise();
	if (!load_certificate(options))
		return EXIT_FAILURE;
	serve(options);
	return EXIT_SUCCESS;
}
