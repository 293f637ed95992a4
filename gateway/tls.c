#include "gateway/tls.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "gateway/gateway.h"
#include "lib/base/error.h"

static SSL_CTX *context;

static bool
fail_with_file(GError **err, const char *key, const char *file)
{
	unsigned long code = ERR_get_error();

	ERR_clear_error();
	return fail(err, ERR_INVALID, "%s %s: %s; it must be a PEM file that user %s can read", key,
	    file,
	    ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code)) :
				     ERR_reason_error_string(code),
	    g_get_user_name());
}

static bool
use_files(SSL_CTX *fresh, const char *cert_file, const char *key_file, GError **err)
{
	if (SSL_CTX_use_certificate_chain_file(fresh, cert_file) != 1)
		return fail_with_file(err, "tls_cert", cert_file);
	if (SSL_CTX_use_PrivateKey_file(fresh, key_file, SSL_FILETYPE_PEM) != 1 ||
	    SSL_CTX_check_private_key(fresh) != 1)
		return fail_with_file(err, "tls_key", key_file);
	return true;
}

bool
tls_load(const char *cert_file, const char *key_file, GError **err)
{
	SSL_CTX *fresh = SSL_CTX_new(TLS_server_method());

	SSL_CTX_set_min_proto_version(fresh, TLS1_2_VERSION);
	/* An empty passphrase, or OpenSSL would ask for one on the terminal. */
	SSL_CTX_set_default_passwd_cb_userdata(fresh, "");
	ERR_clear_error();
	if (!use_files(fresh, cert_file, key_file, err)) {
		SSL_CTX_free(fresh);
		return false;
	}
	tls_free();
	context = fresh;
	return true;
}

void
tls_free(void)
{
	g_clear_pointer(&context, SSL_CTX_free);
}

struct bufferevent *
tls_or_plain_connection(int fd)
{
	if (!context)
		return bufferevent_socket_new(gateway.base, fd, BEV_OPT_CLOSE_ON_FREE);

	struct bufferevent *bev = bufferevent_openssl_socket_new(
	    gateway.base, fd, SSL_new(context), BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);

	/* Both protocols know where a message ends, so a cut cannot pass for its end. */
	bufferevent_openssl_set_allow_dirty_shutdown(bev, 1);
	return bev;
}
