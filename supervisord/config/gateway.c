#include "supervisord/config/gateway.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/socket.h"
#include "proto/files/dir.h"
#include "proto/service.h"
#include "supervisord/config/task.h"

#define FIRST_PASSED_FD 3

static const struct {
	const char *key, *option;
} listeners[] = { { "http_listen", "--http-fd" }, { "rpc_listen", "--rpc-fd" } },
  tls_files[] = { { "tls_cert", "--tls-cert" }, { "tls_key", "--tls-key" } };

static bool
is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
	    IN_LOOPBACKNET;
}

static bool
check_address(const json_t *settings, const char *text, GError **err)
{
	struct addrinfo *address = socket_address(text, err);

	if (!address)
		return false;

	bool is_private = is_loopback(address->ai_addr);

	freeaddrinfo(address);
	return is_private || get_str(settings, "tls_cert") || get_bool(settings, "plain_text") ||
	    fail(err, ERR_INVALID,
		"tokens would cross the network in the clear; set tls_cert and tls_key, or, on a "
		"network that you trust, plain_text = yes");
}

static void
add_word(GString *command, const char *text)
{
	g_autofree char *word = text_shell_word(text);

	g_string_append_printf(command, "%s%s", command->len > 0 ? " " : "", word);
}

static bool
add_listeners(
    const json_t *settings, GString *command, json_t *listen, const char **key, GError **err)
{
	for (size_t i = 0; i < G_N_ELEMENTS(listeners); i++) {
		const char *address = get_str(settings, listeners[i].key);

		if (!address)
			continue;
		*key = listeners[i].key;
		if (!check_address(settings, address, err))
			return false;
		g_string_append_printf(command, " %s %zu", listeners[i].option,
		    FIRST_PASSED_FD + json_array_size(listen));
		json_array_append_new(listen, value_str(address));
	}
	return true;
}

static bool
add_tls_files(const json_t *settings, GString *command, const char **key, GError **err)
{
	for (size_t i = 0; i < G_N_ELEMENTS(tls_files); i++) {
		const char *path = get_str(settings, tls_files[i].key),
			   *other = tls_files[1 - i].key;

		if (!path)
			continue;
		*key = tls_files[i].key;
		if (!get_str(settings, other))
			return fail(err, ERR_INVALID, "it needs %s too", other);
		if (access(path, R_OK) != 0)
			return fail(err, ERR_INVALID,
			    "%s: %s; the supervisor's user must be able to read it", path,
			    g_strerror(errno));
		add_word(command, tls_files[i].option);
		add_word(command, path);
	}
	return true;
}

/* The version is among its variables so that an upgrade restarts it. */
static json_t *
new_section(const char *command, json_t *listen)
{
	json_t *section = json_pack("{so sO ss s{ss} ss}", "command", value_str(command), "listen",
	    listen, "check", "notify", "env", "DROVER_VERSION", PACKAGE_VERSION, "cwd", "/");

	fields_fill(service_fields, section);
	return section;
}

bool
gateway_service_add(GPtrArray *services, const json_t *settings, const char *dir,
    const char **bad_key, GError **err)
{
	g_autofree char *programs = dir_of_programs();
	g_autofree char *program = g_build_filename(programs, "drover-gateway", NULL);
	g_autoptr(GString) command = g_string_new(NULL);
	g_autoptr(json_t) listen = json_array();
	const char *service_key;

	add_word(command, program);
	add_word(command, "--dir");
	add_word(command, dir);
	if (!add_listeners(settings, command, listen, bad_key, err))
		return false;
	if (json_array_size(listen) == 0)
		return true;
	if (!add_tls_files(settings, command, bad_key, err))
		return false;

	g_autoptr(json_t) section = new_section(command->str, listen);
	struct service_config *service =
	    service_config_new(GATEWAY_SERVICE, section, &service_key, err);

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
