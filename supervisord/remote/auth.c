#include "supervisord/remote/auth.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/token.h"
#include "supervisord/remote/methods.h"
#include "supervisord/remote/secret_text.h"
#include "supervisord/remote/session.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define FRESH_FOR SECOND
#define READ_GAP 100
#define AUDIT_GAP SECOND
#define TOKEN_BYTES_MAX 200
#define PEERS_PER_TOKEN 300 /* of the gateway's 400, so that one token cannot lock out the rest */

struct reading {
	struct op op;
	GQueue requests; /* those that came before it began */
	uint64_t revocations;
	int64_t now;
};

static GHashTable *tokens; /* by name */
static GHashTable *peers;  /* those that have a token */
static GQueue waiting;	   /* requests, for the next read */
static struct deadline next_read;
static bool is_reading;
static uint64_t revocations;
static int64_t read_at, tried_at; /* steady */
static int64_t clock_offset;	  /* of the store's clock over the steady one */

void
auth_refuse(struct request *req, const char *why)
{
	static int64_t audited_at, unaudited;
	g_autoptr(GError) err = g_error_new_literal(DROVER_ERROR, ERR_UNAUTHORIZED, why);

	unaudited++;
	if (!audited_at || steady_now() - audited_at >= AUDIT_GAP) {
		audit(AUDIT_SUPERVISOR, "auth_failed", req->peer,
		    A_FIELDS(A_STR("message", why), A_INT("count", unaudited)));
		audited_at = steady_now();
		unaudited = 0;
	}
	req->answer(req, NULL, err);
}

static bool
has_expired(const struct token *t)
{
	return t->expires_at && t->expires_at <= steady_now() + clock_offset;
}

/* Returns a new reference, or NULL. */
static struct token *
find_token(const struct request *req)
{
	if (req->peer->by_session)
		return session_token(
		    get_str(req->args, "session"), get_str(req->args, "cookie"), tokens);

	const char *text = get_str(req->args, "token");
	g_autofree char *name = strlen(text) <= TOKEN_BYTES_MAX ? token_text_name(text) : NULL;
	g_autofree char *hash = name ? token_text_hash(text) : NULL;
	struct token *t = name ? g_hash_table_lookup(tokens, name) : NULL;

	return t && secrets_are_equal(hash, t->hash) ? token_ref(t) : NULL;
}

static void
read_in(int64_t ms)
{
	if (next_read.timer && !is_reading)
		deadline_no_later_than(&next_read, MAX(steady_now() + ms, tried_at + READ_GAP));
}

static const char *
why_refused(const struct peer *peer, const struct token *t)
{
	if (peer->by_session)
		return "the session has ended; sign in again";
	return t ? "the token has expired; ask for a new one" :
		   "the token is wrong, or has been revoked";
}

static bool
has_room(const struct token *t, GError **err)
{
	GHashTableIter iter;
	int count = 0;

	g_hash_table_iter_init(&iter, peers);
	for (void *peer; g_hash_table_iter_next(&iter, &peer, NULL);)
		count += g_str_equal(((struct peer *)peer)->token->name, t->name);
	return count < PEERS_PER_TOKEN ||
	    fail(err, ERR_RATE_LIMITED,
		"token %s has %d connections, which is the most; close some first", t->name, count);
}

static void
admit_peer(struct request *req, struct token *t)
{
	struct peer *peer = req->peer;
	g_autoptr(GError) err = NULL;

	if (!t || has_expired(t)) {
		auth_refuse(req, why_refused(peer, t));
		return;
	}
	if (!has_room(t, &err)) {
		req->answer(req, NULL, err);
		return;
	}
	peer->token = token_ref(t);
	g_free(peer->user);
	peer->user = g_strdup(t->user);
	if (*t->hash && !peer->gone) {
		g_hash_table_add(peers, peer);
		read_in(FRESH_FOR);
	}
	req->answer(req, json_pack("{ss ss}", "name", t->name, "role", role_names[t->role]), NULL);
}

/* Its requests may still be on a store thread, so the peer keeps the token until it is freed. */
static gboolean
dismiss_if_invalid(void *key, void *value, void *arg)
{
	struct peer *peer = key;
	const struct token *current = g_hash_table_lookup(tokens, peer->token->name);

	if (current && strcmp(current->hash, peer->token->hash) == 0 && !has_expired(current))
		return false;
	peer->hang_up(peer);
	return true;
}

static void
run_reading(struct db *db, struct op *op)
{
	op->result = db_rows(db, "tokens", NULL);
	((struct reading *)op)->now = db->now;
}

static void
replace_tokens(const struct reading *r)
{
	const json_t *row;
	size_t i;

	g_hash_table_remove_all(tokens);
	json_array_foreach (r->op.result, i, row) {
		struct token *t = token_from_row(row);

		if (t)
			g_hash_table_insert(tokens, t->name, t);
	}
	read_at = tried_at;
	clock_offset = r->now - steady_now();
}

static void
reading_done(struct op *op)
{
	struct reading *r = (struct reading *)op;
	/* It may have seen a token that has been revoked since. */
	bool outdated = r->revocations != revocations && !op->error;

	is_reading = false;
	if (!op->error && !outdated)
		replace_tokens(r);
	g_hash_table_foreach_remove(peers, dismiss_if_invalid, NULL);
	for (struct request *req; (req = g_queue_pop_head(&r->requests));) {
		g_autoptr(token_t) t = find_token(req);

		if (outdated && next_read.timer)
			g_queue_push_tail(&waiting, req);
		else if (!t && op->error)
			req->answer(req, NULL, op->error);
		else
			admit_peer(req, t);
	}
	if (waiting.length > 0 || g_hash_table_size(peers) > 0)
		read_in(waiting.length > 0 ? 0 : FRESH_FOR);
}

static void
post_reading(void)
{
	static const struct op_type type = { THREAD_READER, run_reading, .done = reading_done };
	struct reading *r = op_new(&type, sizeof *r, NULL);

	r->requests = waiting;
	r->revocations = revocations;
	g_queue_init(&waiting);
	is_reading = true;
	tried_at = steady_now();
	op_post(&r->op);
}

void
method_auth(struct request *req)
{
	struct peer *peer = req->peer;
	const char *address = get_str(req->args, "address");

	peer->address = g_strdup(address ? address : "local");
	peer->uid = (uid_t)-1;
	peer->login_uid = -1;
	peer->pid = 0;
	peer->in_group = false;
	g_free(peer->user);
	peer->user = g_strdup("anonymous");
	peer->by_session = get_str(req->args, "session");
	if (!get_str(req->args, "token") && !peer->by_session) {
		req->answer(req, json_object(), NULL);
		return;
	}

	g_autoptr(token_t) t = find_token(req);

	if (t && (!*t->hash || steady_now() - read_at < 2 * FRESH_FOR || store_error())) {
		admit_peer(req, t);
		return;
	}
	g_queue_push_tail(&waiting, req);
	read_in(0);
}

void
method_session_open(struct request *req)
{
	if (!session_open(req))
		auth_refuse(
		    req, "the link has been used, or is too old; run \"droverctl web\" again");
}

void
auth_note_revoked(const char *name)
{
	revocations++;
	g_hash_table_remove(tokens, name);
	g_hash_table_foreach_remove(peers, dismiss_if_invalid, NULL);
}

void
auth_forget_peer(struct peer *peer)
{
	if (peers)
		g_hash_table_remove(peers, peer);
}

void
auth_start(struct event_base *base)
{
	tokens = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)token_unref);
	peers = g_hash_table_new(NULL, NULL);
	deadline_init(&next_read, base, post_reading);
}

void
auth_close(void)
{
	g_autoptr(GError) err = g_error_new_literal(
	    DROVER_ERROR, ERR_NOT_RUNNING, "the supervisor is stopping; try again when it is back");

	deadline_clear(&next_read);
	for (struct request *req; (req = g_queue_pop_head(&waiting));)
		req->answer(req, NULL, err);
}

void
auth_free(void)
{
	g_clear_pointer(&tokens, g_hash_table_unref);
	g_clear_pointer(&peers, g_hash_table_unref);
}
