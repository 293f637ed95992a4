/* token.create, token.list and token.revoke. */
#include <string.h>

#include "lib/base/error.h"
#include "proto/token.h"
#include "supervisord/remote/auth.h"
#include "supervisord/remote/methods.h"
#include "supervisord/remote/secret_text.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define TOKENS_MAX 1000
#define BOUNDS_MAX 100
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-"

static const char *
names_text(struct db *db, const json_t *list)
{
	g_autoptr(GString) text = g_string_new(list ? NULL : "[]");

	if (list)
		value_dump(text, list);
	return db_printf(db, "%s", text->str);
}

static bool
check_new_token(struct db *db, const json_t *args, GError **err)
{
	const char *name = get_str(args, "name");

	if (name[strspn(name, NAME_CHARACTERS)] != '\0' || strlen(name) > TOKEN_NAME_MAX)
		return fail(err, ERR_INVALID,
		    "a token's name is up to %d letters, digits, dots, dashes and underscores",
		    TOKEN_NAME_MAX);
	if (get_bool(args, "allow_shell_jobs") &&
	    (str_is(args, "role", "read") || json_array_size(json_object_get(args, "tasks")) > 0))
		return fail(err, ERR_INVALID,
		    "--allow-shell-jobs lets a token run anything, so it goes with neither "
		    "--task nor the role read");
	if (MAX(json_array_size(json_object_get(args, "tasks")),
		json_array_size(json_object_get(args, "queues"))) > BOUNDS_MAX)
		return fail(err, ERR_TOO_LARGE, "a token can name at most %d tasks and %d queues",
		    BOUNDS_MAX, BOUNDS_MAX);
	return db_int(db, "token_count", NULL, 0) < TOKENS_MAX ||
	    fail(err, ERR_TOO_LARGE, "there are %d tokens, which is the most; revoke some first",
		TOKENS_MAX);
}

static void
run_create(struct db *db, struct op *op)
{
	const json_t *args = op->req->args;
	const char *name = get_str(args, "name"), *role = get_str(args, "role");
	const char *tasks = names_text(db, json_object_get(args, "tasks"));
	const char *queues = names_text(db, json_object_get(args, "queues"));
	bool shell = get_bool(args, "allow_shell_jobs");
	int64_t life = get_int(args, "expires_ms", 0), expires_at = life ? db->now + life : 0;
	g_autofree char *text = token_text_new(name), *hash = token_text_hash(text);

	if (!check_new_token(db, args, &op->error))
		return;
	if (!db_int(db, "token_add",
		ARGS(TEXT(name), TEXT(hash), TEXT(role), TEXT(tasks), TEXT(queues), INT(shell),
		    INT_IF(life, expires_at), INT(db->now), TEXT(op->req->peer->user)),
		0)) {
		fail(&op->error, ERR_WRONG_STATE,
		    "there is a token called %s; revoke it first, or choose another name", name);
		return;
	}
	audit_add(db->audit, AUDIT_SUPERVISOR, "token_created", op->req->peer,
	    A_FIELDS(A_STR("name", name), A_STR("role", role), A_BOOL("allow_shell_jobs", shell)));
	op->result = json_pack("{ss ss ss}", "name", name, "role", role, "token", text);
	set_time(op->result, "expires_at", expires_at);
}

void
method_token_create(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_create };

	op_post_new(&type, req);
}

static void
run_list(struct db *db, struct op *op)
{
	json_t *rows = db_rows(db, "tokens", NULL), *row;
	size_t i;

	json_array_foreach (rows, i, row) {
		int64_t expires_at = get_int(row, "expires_at", 0);

		json_object_del(row, "hash");
		json_object_set_new(row, "tasks", json_loads(get_str(row, "tasks"), 0, NULL));
		json_object_set_new(row, "queues", json_loads(get_str(row, "queues"), 0, NULL));
		set_bool(row, "allow_shell_jobs", get_int(row, "allow_shell_jobs", 0));
		set_time(row, "created_at", get_int(row, "created_at", 0));
		set_time(row, "expires_at", expires_at);
		set_bool(row, "expired", expires_at && expires_at <= db->now);
	}
	op->result = json_pack("{so}", "tokens", rows);
}

void
method_token_list(struct request *req)
{
	static const struct op_type type = { THREAD_READER, run_list };

	op_post_new(&type, req);
}

static void
run_revoke(struct db *db, struct op *op)
{
	const char *name = get_str(op->req->args, "name");

	if (!db_int(db, "token_delete", ARGS(TEXT(name)), 0)) {
		fail(&op->error, ERR_NOT_FOUND, "there is no token called %s; see \"token list\"",
		    name);
		return;
	}
	audit_add(db->audit, AUDIT_SUPERVISOR, "token_revoked", op->req->peer,
	    A_FIELDS(A_STR("name", name)));
	op->result = json_pack("{ss sb}", "name", name, "revoked", true);
}

static void
revoke_done(struct op *op)
{
	if (!op->error)
		auth_note_revoked(get_str(op->req->args, "name"));
}

void
method_token_revoke(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_revoke, .done = revoke_done };

	op_post_new(&type, req);
}
