#include "supervisord/config/gateway.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/socket.h"
#include "proto/files/dir.h"
#include "proto/service.h"
#include "supervisord/config/task.h"

#define FIRST_PASSED_FD 3

static bool
is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
	    IN_LOOPBACKNET;
}

static bool
check_address(const json_t *settings, const char *key, GError **err)
{
	const char *text = get_str(settings, key);
	struct addrinfo *address = text ? socket_address(text, err) : NULL;

	if (!address)
		return !text;

	bool is_private = is_loopback(address->ai_addr);

	freeaddrinfo(address);
	return is_private || get_str(settings, "tls_cert") || get_bool(settings, "plain_text") ||
	    fail(err, ERR_INVALID,
		"tokens would cross the network in the clear; set tls_cert and tls_key, or, on a "
		"network that you trust, plain_text = yes");
}

static bool
check_tls_file(const json_t *settings, const char *key, const char *other, GError **err)
{
	const char *path = get_str(settings, key);

	if (!path)
		return true;
	if (!get_str(settings, other))
		return fail(err, ERR_INVALID, "it needs %s too", other);
	return access(path, R_OK) == 0 ||
	    fail(err, ERR_INVALID, "%s: %s; the supervisor's user must be able to read it", path,
		g_strerror(errno));
}

static bool
check_public_url(const char *url, GError **err)
{
	const char *scheme = url ? g_uri_peek_scheme(url) : NULL;

	return !url ||
	    (scheme && (g_str_equal(scheme, "http") || g_str_equal(scheme, "https")) &&
		g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, NULL, NULL, NULL)) ||
	    fail(err, ERR_INVALID, "write it as https://HOST[:PORT][/PATH]");
}

bool
gateway_settings_check(const json_t *settings, const char **key, GError **err)
{
	return check_address(settings, *key = "http_listen", err) &&
	    check_address(settings, *key = "rpc_listen", err) &&
	    check_tls_file(settings, *key = "tls_cert", "tls_key", err) &&
	    check_tls_file(settings, *key = "tls_key", "tls_cert", err) &&
	    check_public_url(get_str(settings, *key = "public_url"), err);
}

static void
add_option(GString *command, const char *option, const char *value)
{
	g_autofree char *word = value ? text_shell_word(value) : NULL;

	if (word)
		g_string_append_printf(command, " %s %s", option, word);
}

static void
add_listener(GString *command, json_t *listen, const char *option, const char *address)
{
	if (!address)
		return;
	g_string_append_printf(
	    command, " %s %zu", option, FIRST_PASSED_FD + json_array_size(listen));
	json_array_append_new(listen, value_str(address));
}

/* The version is among its variables so that an upgrade restarts it. */
static json_t *
new_section(const char *command, json_t *listen)
{
	json_t *section = json_pack("{so sO ss s{ss} ss}", "command", value_str(command), "listen",
	    listen, "check", "notify", "env", "DROVER_VERSION", PACKAGE_VERSION, "cwd", "/");

	/* Remote workers lose their jobs if it is away for a lease, so the delay stays short. */
	set_int(section, "restart_delay_ms", 100);
	set_int(section, "restart_delay_max_ms", SECOND);
	fields_fill(service_fields, section);
	return section;
}

bool
gateway_service_add(GPtrArray *services, const json_t *settings, const char *http_listen,
    const char *dir, GError **err)
{
	g_autofree char *programs = dir_of_programs();
	g_autofree char *program = g_build_filename(programs, "drover-gateway", NULL);
	g_autofree char *word = text_shell_word(program);
	g_autoptr(GString) command = g_string_new(word);
	g_autoptr(json_t) listen = json_array();
	const char *key;

	add_listener(command, listen, "--http-fd", http_listen);
	add_listener(command, listen, "--rpc-fd", get_str(settings, "rpc_listen"));
	if (json_array_size(listen) == 0)
		return true;
	add_option(command, "--dir", dir);
	add_option(command, "--tls-cert", get_str(settings, "tls_cert"));
	add_option(command, "--tls-key", get_str(settings, "tls_key"));
	add_option(command, "--public-url", get_str(settings, "public_url"));

	g_autoptr(json_t) section = new_section(command->str, listen);
	struct service_config *service = service_config_new(GATEWAY_SERVICE, section, &key, err);

	if (service)
		g_ptr_array_add(services, service);
	return service;
}

static bool
read_secret(const struct section *task, json_t *secrets, GError **err)
{
	static const char key[] = "webhook_secret_file", bom[] = "\xef\xbb\xbf";
	const char *path = get_str(task->values, key);
	g_autoptr(GError) why = NULL;
	g_autofree char *text = NULL;

	if (!path)
		return true;
	if (!g_file_get_contents(path, &text, NULL, &why))
		return section_fail(task, key, err, "%s: %s", key, why->message);

	const char *secret = g_strstrip(text + (g_str_has_prefix(text, bom) ? strlen(bom) : 0));

	if (!*secret)
		return section_fail(task, key, err,
		    "%s: %s is empty, so anyone could sign; put the webhook's secret in it", key,
		    path);
	set_str(secrets, task->name, secret);
	return true;
}

json_t *
config_read_webhook_secrets(const struct config_file *file, GError **err)
{
	g_autoptr(GPtrArray) tasks = sections_of(file, &task_section);
	g_autoptr(json_t) secrets = json_object();

	for (guint i = 0; i < tasks->len; i++)
		if (!read_secret(tasks->pdata[i], secrets, err))
			return NULL;
	return g_steal_pointer(&secrets);
}
