/* A job's fields: as they are typed, as they arrive, and as they may be shown. */
#include "proto/job.h"
#include "lib/base/error.h"
#include "lib/base/url.h"
#include "tests/unit/unit.h"

/* JSON, with ' for ". */
static json_t *
load(const char *text)
{
	g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
	json_t *value = json_loads(json, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

	ck_assert_msg(value, "%s", text);
	return value;
}

static bool
admissible(json_t *spec, GError **err)
{
	return fields_check(FIELD_TABLES(job_fields), spec, err) && job_check(spec, err);
}

static const struct {
	const char *option, *text, *json; /* NULL if it is refused */
} typed[] = {
	{ "priority", "-2147483648", "-2147483648" },
	{ "priority", "2147483648" },
	{ "Max_Waiting", "1", "1" },
	{ "max-waiting", "0" },
	{ "max-waiting", "1.5" },
	{ "at-most-once", "Off", "false" },
	{ "at-most-once", "maybe" },
	{ "max-memory", "1.5 gib", "1610612736" },
	{ "max-memory", "512" },
	{ "max-memory", "inf" },
	{ "backoff-jitter", "0.5", "0.5" },
	{ "backoff-jitter", "nan" },
	{ "timeout", "NONE", "0" },
	{ "timeout", "0s" },
	{ "at", "2027-01-01T01:00+01:00", "'2027-01-01T00:00:00.000Z'" },
	{ "on-full", "Reject", "'reject'" },
	{ "on-full", "drop" },
	{ "queue", "" },
	{ "queue", "\xff" },
	{ "tag", "a", "['a']" },
	{ "cwd", "../x", "'/base/../x'" },
	{ "cwd", ".", "'/base'" },
	{ "env", "K=a=b", "{'K': 'a=b'}" },
	{ "env", "=a" },
	{ "env", "SURELY_NOT_SET" },
	{ "params", "[1]", "[1]" },
	{ "params", "{\"a\": 1, \"a\": 2}" },
};

START_TEST(options_are_read)
{
	const struct field *f = field_by_option(FIELD_TABLES(job_fields), typed[_i].option, NULL);
	g_autoptr(json_t) map = json_object(), want = typed[_i].json ? load(typed[_i].json) : NULL;
	g_autoptr(GError) err = NULL;

	ck_assert(field_parse(f, typed[_i].text, "/base", map, &err) == (want != NULL));
	ck_assert(want ? json_equal(json_object_get(map, f->key), want) : err != NULL);
}
END_TEST

START_TEST(requests_are_taken_as_they_are_meant)
{
	g_autoptr(json_t) spec =
	    load("{'name': 'a', 'queue': null, 'priority': 3.0, 'after': 4.0, 'params': 5.0}");
	g_autoptr(json_t) want = load("{'name': 'a', 'priority': 3, 'after': [4], 'params': 5.0}");

	ck_assert(admissible(spec, NULL) && json_equal(spec, want));
}
END_TEST

static const struct {
	const char *json, *error;
} mistakes[] = {
	{ "{}", "nothing to run" },
	{ "{'nmae': 'a'}", "did you mean \"name\"" },
	{ "{'name': 1}", "name: must be a string" },
	{ "{'argv': []}", "name is empty" },
	{ "{'argv': ['a\\u0000secret']}", "NUL" },
	{ "{'shell': 'a', 'cwd': 'here'}", "absolute" },
	{ "{'shell': 'a', 'env': {'K': ['secret']}}", "env: K must be a string" },
	{ "{'shell': 'a', 'max_waiting': 1}", "give a NAME" },
	{ "{'shell': 'a', 'argv': ['b']}", "a program does not go with --shell" },
	{ "{'name': 'a', 'lock': 'k', 'lock_path': '/'}", "--lock-path does not go with --lock" },
	{ "{'name': 'a', 'body': 'secret'}", "--body needs --url" },
	{ "{'url': 'http://h', 'nice': 1}", "--nice does not go with --url" },
	{ "{'url': 'file:///secret'}", "http://" },
	{ "{'url': 'http://h/?secret x'}", "percent-encode" },
	{ "{'url': 'http://u:secret@h:70000/'}", "port" },
	{ "{'url': 'http://h', 'method': 'GET /'}", "one word" },
	{ "{'url': 'http://h', 'headers': ['A: b', 'C: secret\\r\\nD: e']}", "header 2" },
};

START_TEST(mistakes_are_named_without_their_secrets)
{
	g_autoptr(json_t) spec = load(mistakes[_i].json);
	g_autoptr(GError) err = NULL;

	ck_assert(!admissible(spec, &err) && err->code == ERR_INVALID);
	ck_assert_msg(strstr(err->message, mistakes[_i].error), "%s", err->message);
	ck_assert_ptr_null(strstr(err->message, "secret"));
}
END_TEST

START_TEST(sizes_are_exact)
{
	static const struct {
		const char *key;
		size_t most;
	} limits[] = { { "queue", 255 }, { "stdin", 1 << 20 }, { "params", (1 << 20) - 2 } };

	for (size_t i = 0; i < 2 * G_N_ELEMENTS(limits); i++) {
		g_autofree char *text = g_strnfill(limits[i / 2].most + i % 2, 'x');
		g_autoptr(json_t) spec = json_pack("{ss ss}", "name", "a", limits[i / 2].key, text);
		g_autoptr(GError) err = NULL;

		ck_assert(i % 2 ? !admissible(spec, &err) && err->code == ERR_TOO_LARGE :
				  admissible(spec, NULL));
	}
}
END_TEST

static const struct {
	const char *json, *name, *command;
	bool guarded;
} jobs[] = {
	{ "{'name': 'mail'}", "mail", "mail" },
	{ "{'name': 'a', 'task': 'b', 'env': {'K': 'secret'}}", "a", "b", true },
	{ "{'argv': ['/bin/echo', 'a b']}", "echo", "/bin/echo 'a b'", true },
	{ "{'shell': 'K=v ./run|tee'}", "run", "K=v ./run|tee", true },
	{ "{'url': 'https://secret:secret@h:8/p?secret#secret', 'body': ''}", "h",
	    "POST https://***@h:8/p?***" },
	{ "{'url': 'http://h#secret', 'headers': ['Key: secret']}", "h", "GET http://h?***" },
};

START_TEST(jobs_are_shown_without_their_secrets)
{
	g_autoptr(json_t) spec = load(jobs[_i].json), untouched = load(jobs[_i].json);
	g_autoptr(json_t) shown = job_redact(spec);
	g_autofree char *name = job_name(spec), *command = job_command(spec);
	g_autoptr(GString) text = g_string_new(NULL);

	ck_assert(admissible(spec, NULL) && json_equal(spec, untouched));
	ck_assert_str_eq(name, jobs[_i].name);
	ck_assert_str_eq(command, jobs[_i].command);
	ck_assert(job_needs_shell(spec) == jobs[_i].guarded);
	value_dump(text, shown);
	ck_assert_ptr_null(strstr(text->str, "secret"));
	ck_assert_int_eq(json_object_size(shown), json_object_size(spec));
}
END_TEST

/* The last three do not parse; drover.submit() of 0.1.0 stored such URLs. */
static const char *const urls[][2] = {
	{ "https://h/@me", "https://h/@me" },
	{ "https://u:secret@[::1]:8443/a%20b?secret", "https://***@[::1]:8443/a%20b?***" },
	{ "http://a@secret@h#secret", "http://***@h?***" },
	{ "http://u:secret/secret@h/", "***" },
	{ "http://h:99999/?secret", "***" },
	{ "u:secret@h/", "***" },
};

START_TEST(urls_are_shown_without_their_secrets)
{
	g_autofree char *shown = url_redact(urls[_i][0]);

	ck_assert_str_eq(shown, urls[_i][1]);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_loop_test(tc, options_are_read, 0, G_N_ELEMENTS(typed));
	tcase_add_test(tc, requests_are_taken_as_they_are_meant);
	tcase_add_loop_test(
	    tc, mistakes_are_named_without_their_secrets, 0, G_N_ELEMENTS(mistakes));
	tcase_add_test(tc, sizes_are_exact);
	tcase_add_loop_test(tc, urls_are_shown_without_their_secrets, 0, G_N_ELEMENTS(urls));
	tcase_add_loop_test(tc, jobs_are_shown_without_their_secrets, 0, G_N_ELEMENTS(jobs));
}
