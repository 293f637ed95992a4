#include "supervisord/remote/session.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/remote/secret_text.h"

#define CODE_LIFE (5 * MINUTE)
#define CODES_MAX 100
#define SESSION_LIFE (12 * HOUR)
#define FROM_TOKEN "token" /* in a key, in place of a link's role */

/* The parts of a key, which have colons between them. */
enum {
	KEY_END,
	KEY_ROLE,
	KEY_NAME,
	KEY_NONCE,
	KEY_PARTS
};

struct code {
	char *text, *user;
	enum role role;
	int64_t ends_at; /* steady */
};

static GQueue codes; /* the oldest first */
static char *secret;

static void
code_free(void *arg)
{
	struct code *c = arg;

	g_free(c->text);
	g_free(c->user);
	g_free(c);
}

char *
session_new_code(const struct peer *peer, enum role role)
{
	struct code c = { secret_new(), g_strdup(peer->user), role, steady_now() + CODE_LIFE };

	g_queue_push_tail(&codes, g_memdup2(&c, sizeof c));
	if (codes.length > CODES_MAX)
		code_free(g_queue_pop_head(&codes));
	audit(AUDIT_SUPERVISOR, "web_link_made", peer, A_FIELDS(A_STR("role", role_names[role])));
	return g_strdup(c.text);
}

static struct code *
take_code(const char *text)
{
	for (const GList *l = codes.head; l && text; l = l->next) {
		struct code *c = l->data;

		if (secrets_are_equal(text, c->text) && steady_now() < c->ends_at) {
			g_queue_remove(&codes, c);
			return c;
		}
	}
	return NULL;
}

static char *
secret_file(void)
{
	return g_build_filename(supervisor.dir, "run", "web-secret", NULL);
}

static const char *
signing_secret(void)
{
	if (secret)
		return secret;

	g_autofree char *path = secret_file(), *kept = NULL;
	g_autoptr(GError) err = NULL;

	secret = secret_new();
	if (g_file_get_contents(path, &kept, NULL, NULL) && strlen(kept) == strlen(secret))
		g_strlcpy(secret, kept, strlen(secret) + 1);
	else if (!g_file_set_contents_full(path, secret, -1, 0, 0600, &err))
		log_warn("a restart will end the dashboard's sessions: %s", err->message);
	return secret;
}

/* A token's hash is signed too, so that its sessions end with it. */
static char *
sign(const char *key, const struct token *t)
{
	g_autofree char *text = g_strconcat(t ? t->hash : "", ":", key, NULL);
	const char *with = signing_secret();

	return g_compute_hmac_for_string(
	    G_CHECKSUM_SHA256, (const guchar *)with, strlen(with), text, -1);
}

/* Whoever follows a link is anonymous until now, so the line names the user that they become. */
static void
audit_sign_in(struct peer peer, const char *name, enum role role, const struct token *t)
{
	g_autoptr(token_t) link = token_for_link(name, role);

	peer.user = t ? t->user : link->user;
	audit(AUDIT_SUPERVISOR, "signed_in", &peer,
	    A_FIELDS(A_STR("name", name), A_STR("role", role_names[role])));
}

/* t is NULL for a link's. */
static void
answer_with_session(struct request *req, const char *name, enum role role, const struct token *t)
{
	int64_t ends_at = wall_now() + SESSION_LIFE;
	g_autofree char *nonce = secret_new(), *escaped = g_uri_escape_string(name, NULL, false);
	g_autofree char *key = g_strdup_printf(
	    "%" PRId64 ":%s:%s:%s", ends_at, t ? FROM_TOKEN : role_names[role], escaped, nonce);
	g_autofree char *cookie = sign(key, t);
	json_t *result = json_pack("{ss ss so ss si}", "key", key, "cookie", cookie, "name",
	    value_str(name), "role", role_names[role], "life_ms", (int)SESSION_LIFE);

	set_time(result, "expires_at", ends_at);
	json_object_set_new(result, "bounded", json_boolean(t && token_is_bounded(t)));
	audit_sign_in(*req->peer, name, role, t);
	req->answer(req, result, NULL);
}

bool
session_open(struct request *req)
{
	const struct token *t = req->peer->token;

	if (t && !req->peer->by_session) {
		answer_with_session(req, t->name, t->role, t);
		return true;
	}

	struct code *c = take_code(get_str(req->args, "code"));

	if (!c)
		return false;
	answer_with_session(req, c->user, c->role, NULL);
	code_free(c);
	return true;
}

struct token *
session_token(const char *key, const char *cookie, GHashTable *tokens)
{
	g_auto(GStrv) parts = g_strsplit(key, ":", KEY_PARTS);

	if (g_strv_length(parts) != KEY_PARTS || !cookie)
		return NULL;

	bool from_token = g_str_equal(parts[KEY_ROLE], FROM_TOKEN);
	struct token *t = from_token ? g_hash_table_lookup(tokens, parts[KEY_NAME]) : NULL;
	g_autofree char *right = sign(key, t);

	/* Past this, the key is known to be as it was made here. */
	if (!secrets_are_equal(cookie, right) ||
	    g_ascii_strtoll(parts[KEY_END], NULL, 10) <= wall_now())
		return NULL;
	if (t)
		return token_ref(t);

	g_autofree char *user = g_uri_unescape_string(parts[KEY_NAME], NULL);

	return token_for_link(user, text_index(role_names, parts[KEY_ROLE]));
}

void
sessions_free(void)
{
	g_queue_clear_full(&codes, code_free);
	g_clear_pointer(&secret, g_free);
}

void
sessions_end_all(void)
{
	g_autofree char *path = secret_file();

	unlink(path);
	sessions_free();
}
