/* The method "hook": a submit whose params are a webhook's body, with a token or a signature. */
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/job.h"
#include "supervisord/base/blocking.h"
#include "supervisord/config/config.h"
#include "supervisord/methods/methods.h"
#include "supervisord/remote/auth.h"
#include "supervisord/remote/methods.h"
#include "supervisord/remote/secret_text.h"

#define WRONG_SIGNATURE "the signature is wrong, or the task has no webhook_secret_file"

/* A stranger can send megabytes to be hashed, so that is done off the loop. */
struct signed_hook {
	struct request *req;
	json_t *body;
	char *secret, *signature;
	char *body_hash; /* if the signature is right */
};

static json_t *
params_of(const json_t *body)
{
	if (json_string_length(body) == 0)
		return NULL;

	json_t *params = json_loadb(json_string_value(body), json_string_length(body),
	    JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

	return params ? params : json_incref((json_t *)body);
}

static void
submit_hook(struct request *req, const char *key)
{
	g_autoptr(json_t) hook = req->args;
	g_autoptr(GError) err = NULL;

	req->args = json_pack("{sO so*}", "name", json_object_get(hook, "task"), "params",
	    params_of(json_object_get(hook, "body")));
	if (!fields_check(FIELD_TABLES(job_fields), req->args, &err)) {
		req->answer(req, NULL, err);
		return;
	}
	if (key)
		set_str(req->args, "idempotency_key", key);
	method_submit(req);
}

static void
check_signature(void *arg)
{
	struct signed_hook *h = arg;
	const guchar *body = (const guchar *)json_string_value(h->body);
	size_t length = json_string_length(h->body);
	g_autofree char *digest = g_compute_hmac_for_data(
	    G_CHECKSUM_SHA256, (const guchar *)h->secret, strlen(h->secret), body, length);
	g_autofree char *right = g_strconcat("sha256=", digest, NULL);

	if (secrets_are_equal(h->signature, right))
		h->body_hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, body, length);
}

/* The signature covers only the body, so the key is made of that, and a replay adds no job. */
static void
on_checked(void *arg, const GError *error)
{
	struct signed_hook *h = arg;
	struct request *req = h->req;

	if (error) {
		req->answer(req, NULL, error);
	} else if (!h->body_hash) {
		auth_refuse(req, WRONG_SIGNATURE);
	} else {
		g_autofree char *key =
		    g_strconcat("hook:", get_str(req->args, "task"), ":", h->body_hash, NULL);

		submit_hook(req, key);
	}
}

static void
signed_hook_free(void *arg)
{
	struct signed_hook *h = arg;

	json_decref(h->body);
	g_free(h->secret);
	g_free(h->signature);
	g_free(h->body_hash);
	g_free(h);
}

void
method_hook(struct request *req)
{
	static const struct blocking_type type = { check_signature, on_checked, signed_hook_free };
	const char *secret = get_str(current_config.webhook_secrets, get_str(req->args, "task"));
	const char *signature = get_str(req->args, "signature");
	json_t *body = json_object_get(req->args, "body");

	if (req->peer->token || !req->peer->address) {
		submit_hook(req, get_str(req->args, "idempotency_key"));
	} else if (!secret || !signature) {
		auth_refuse(req, WRONG_SIGNATURE);
	} else {
		struct signed_hook h = { req, body ? json_incref(body) : value_str(""),
			g_strdup(secret), g_ascii_strdown(signature, -1) };

		blocking_call(&type, "hook", 10 * SECOND, g_memdup2(&h, sizeof h));
	}
}
