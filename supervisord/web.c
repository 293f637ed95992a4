#include "supervisord/web.h"

#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/os/socket.h"
#include "proto/service.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/config/gateway.h"
#include "supervisord/remote/session.h"
#include "supervisord/service/services.h"

static char *
port_file(void)
{
	return g_build_filename(supervisor.dir, "run", "web-port", NULL);
}

/* Returns NULL if no port was opened. */
static char *
read_port(void)
{
	g_autofree char *path = port_file(), *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? socket_address_canonical(text) : NULL;
}

void
web_forget_port(void)
{
	g_autofree char *path = port_file();

	unlink(path);
}

static bool
choose_port(GError **err)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t length = sizeof address;
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool found = fd >= 0 && bind(fd, (struct sockaddr *)&address, length) == 0 &&
	    getsockname(fd, (struct sockaddr *)&address, &length) == 0;
	g_autofree char *path = port_file(), *text = g_strdup_printf("%d", ntohs(address.sin_port));

	close(fd);
	return (found && g_file_set_contents_full(path, text, -1, 0, 0600, NULL)) ||
	    fail(
		err, ERR_INTERNAL, "cannot choose a port and note it in %s; set http_listen", path);
}

/* Returns the gateway's previous settings, which its service points to until it is configured. */
static struct service_config *
replace_gateway(struct config *config)
{
	struct service_config *old = config_find_service(config, GATEWAY_SERVICE);
	g_autofree char *port = read_port();
	guint place;

	if (g_ptr_array_find(config->services, old, &place))
		g_ptr_array_steal_index(config->services, place);
	gateway_service_add(config->services, config->shown,
	    config->http_listen ? config->http_listen : port, supervisor.dir, NULL);
	return old;
}

void
web_add_port(struct config *config)
{
	struct service_config *old = replace_gateway(config);

	if (old)
		service_config_free(old);
}

bool
web_prepare_services(struct config *config, GError **err)
{
	g_autofree char *port = read_port();
	g_autoptr(GError) why = NULL;

	web_add_port(config);
	if (port && !config->http_listen &&
	    !service_prepare(config_find_service(config, GATEWAY_SERVICE), &why)) {
		log_warn("the port that \"droverctl web\" opened is closed: %s", why->message);
		web_forget_port();
		web_add_port(config);
	}
	return services_prepare(config, err);
}

static void
apply_port(const struct request *req, const char *event)
{
	struct service_config *old = replace_gateway(&current_config);

	services_configure(&current_config);
	if (old)
		service_config_free(old);
	audit(AUDIT_SUPERVISOR, event, req->peer, NULL);
}

/* A browser cannot connect to the address that stands for all. */
static char *
base_url(const char *address)
{
	const char *public_url = get_str(current_config.shown, "public_url");
	g_autofree char *canonical = socket_address_canonical(address);
	g_autoptr(GString) host = g_string_new(canonical);

	if (public_url && current_config.http_listen)
		return g_strconcat(public_url, g_str_has_suffix(public_url, "/") ? "" : "/", NULL);
	if (g_str_has_prefix(canonical, "0.0.0.0:") || g_str_has_prefix(canonical, "[::]:"))
		g_string_printf(host, "%s%s", g_get_host_name(), strrchr(canonical, ':'));
	return g_strdup_printf(
	    "%s://%s/", get_str(current_config.shown, "tls_cert") ? "https" : "http", host->str);
}

static bool
check_owner(const struct request *req, GError **err)
{
	return peer_is_owner(req->peer) ||
	    fail(err, ERR_FORBIDDEN,
		"only the supervisor's user and root may open or close the dashboard's port; use "
		"sudo, or set http_listen");
}

static json_t *
make_link(const struct request *req, GError **err)
{
	g_autofree char *port = read_port();

	if (!port && !current_config.http_listen) {
		if (!check_owner(req, err) || !choose_port(err))
			return NULL;
		apply_port(req, "web_opened");
		port = read_port();
	}

	enum role role = get_bool(req->args, "read_only") ? ROLE_READ : ROLE_OPERATE;
	g_autofree char *base =
	    base_url(current_config.http_listen ? current_config.http_listen : port);
	g_autofree char *code = session_new_code(req->peer, role);

	return json_pack(
	    "{so ss}", "url", value_printf("%s#login=%s", base, code), "role", role_names[role]);
}

static json_t *
stop(const struct request *req, GError **err)
{
	g_autofree char *port = read_port();

	if (!check_owner(req, err))
		return NULL;
	sessions_end_all();
	web_forget_port();
	apply_port(req, "web_stopped");
	return json_pack("{sb}", "stopped", port && !current_config.http_listen);
}

void
supervisor_web(struct request *req)
{
	g_autoptr(GError) err = NULL;
	json_t *result = NULL;

	if (supervisor_is_serving(&err))
		result = (get_bool(req->args, "stop") ? stop : make_link)(req, &err);
	req->answer(req, result, err);
}
