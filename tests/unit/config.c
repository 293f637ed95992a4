/* The configuration file, and settings on their way to and from a command line. */
#include <string.h>

#include "lib/base/text.h"
#include "proto/settings.h"
#include "supervisord/config/file.h"
#include "supervisord/options.h"
#include "tests/unit/unit.h"

/* Returns {TITLE: the section's values}. */
static json_t *
parse(const char *text, GError **err)
{
	g_auto(GStrv) lines = text_split_lines("/etc/x.conf", text, strlen(text), err);
	g_autoptr(ConfigFile) file = config_file_parse("/etc/x.conf", lines, err);
	json_t *all = file ? json_object() : NULL;

	for (guint i = 0; file && i < file->sections->len; i++) {
		const struct section *s = file->sections->pdata[i];
		g_autofree char *title = section_title(s);

		json_object_set(all, title, s->values);
	}
	return all;
}

START_TEST(a_file_as_people_save_it)
{
	g_autoptr(json_t) file = parse("\xef\xbb\xbf# one\r\n; two\r\n\r\n [ Supervisor ]\r\n"
				       "Max-Crashes=3\r\n\tqueue = a\r\nqueue = b \r\n"
				       "[task My Task]\r\ncommand = a; b # c = \"d\"\r\n"
				       "cwd = work\r\nenv = A=1\r\nenv = B=2\r\n"
				       "[pool p]\ncommand = x\nheartbeat_timeout = none",
	    NULL);
	g_autoptr(json_t) want =
	    json_loads("{\"[supervisor]\": {\"max_crashes\": 3, \"queue\": [\"a\", \"b\"]},"
		       "\"[task My Task]\": {\"command\": \"a; b # c = \\\"d\\\"\", "
		       "\"cwd\": \"/etc/work\", \"env\": {\"A\": \"1\", \"B\": \"2\"}},"
		       "\"[pool p]\": {\"command\": \"x\", \"heartbeat_timeout_ms\": 0}}",
		0, NULL);

	ck_assert(json_equal(file, want));
}
END_TEST

#define DAILY "[schedule a]\nwhen = @daily\ntz = UTC\n"

static const struct {
	const char *text, *error;
} mistakes[] = {
	{ "workers = 1", ":1: workers is in no section" },
	{ "\n[supervisor] # mine", ":2: a section's line must end with ]" },
	{ "[", ":1: a section's line must end with ]" },
	{ "[]", ":1: [] is not a section" },
	{ "[pool]", ":1: [pool] is not a section" },
	{ "[supervisor x]", ":1: [supervisor x] is not a section" },
	{ "[pool \xff]", ":1: a name is at most" },
	{ "[pool a]\n[pool a]", ":2: there is already" },
	{ "[pool default]", ":1: [pool default]: the default pool" },
	{ "[pool a]\nheartbeat_timeout = none", ":2: [pool a]: heartbeat_timeout = none" },
	{ "[pool a]\nlease = 5s", ":2: [pool] has no setting lease" },
	{ "[supervisor]\nheartbeat_timeout = none", ":2: heartbeat_timeout: " },
	{ "[supervisor]\nmax_crahses = 1", "did you mean max_crashes?" },
	{ "[supervisor]\nworkers = 1\nworkers = 2", ":3: workers is set twice" },
	{ "[supervisor]\nqueue = a # mine", ":2: queue: a comment needs a line" },
	{ "[supervisor]\nqueue = \"a\"", ":2: queue: write the value without quotes" },
	{ "[supervisor]\n= 1", ":2: expected \"key = value\"" },
	{ "[supervisor]\ndatabase: pg://u:secret@h?a=b", ":2: expected \"database = value\"," },
	{ "\n[task a]\ncwd = /\n[task b]",
	    ":3: [task a]: cwd is only for what has a line \"command" },
	{ "[task a]\nheader = A: b", ":2: [task a]: header is only for what has a line \"url" },
	{ "[task a]\ncommand = x\nurl = http://h", ":3: [task a]: url does not go with command" },
	{ "[task a]\nurl = h", ":1: [task a]: --url must start with" },
	{ "[task a]\nshared = yes\nlock_path = /a", ":3: [task a]: a path belongs to one host" },
	{ "[schedule a]\ncommand = x", ":1: [schedule a]: add a line such as \"when" },
	{ "[schedule a]\ntz = UTC\nwhen = 61 * * * *", ":3: [schedule a]: " },
	{ "[schedule a]\nwhen = @daily\ntz = Mars", ":3: [schedule a]: " },
	{ "[schedule a]\nwhen = \"@daily\"", ":2: when: write the value without quotes" },
	{ DAILY, ":1: [schedule a]: give it exactly one of" },
	{ DAILY "task = t\ncommand = x", "exactly one of" },
	{ DAILY "shell = x", ":4: [schedule a]: write command" },
	{ DAILY "task = t\nenv = A=1", ":5: [schedule a]: env is only for" },
	{ DAILY "command = x\nafter = 1", "a schedule cannot have --after" },
	{ DAILY "command = x\n[task schedule:a]", "it needs the name of [task schedule:a]" },
	{ "[queue q]\nrate = fast", ":2: rate: " },
	{ "[task a]\ncommand = x\nshell = y", "a task cannot set shell" },
	{ "[task a]\ncommand = x \\\n  y\nnice = z", ":4: nice: " },
	{ "[supervisor]\ninclude = absent.conf", ":2: include: cannot read /etc/absent.conf" },
	{ "[supervisor]\ninclude = /etc", ":2: include: /etc is a directory" },
	{ "[supervisor]\ninclude = /dev/null", ":2: include: /dev/null is not a regular file" },
	{ "[supervisor]\ninclude =", ":2: include: " },
	{ "[task noop]\ncommand = x", "noop is built in" },
};

START_TEST(a_mistake_is_named_with_its_line)
{
	g_autoptr(GError) err = NULL;

	ck_assert_ptr_null(parse(mistakes[_i].text, &err));
	ck_assert_msg(strstr(err->message, mistakes[_i].error), "%s", err->message);
	ck_assert(g_str_has_prefix(err->message, "/etc/x.conf:"));
}
END_TEST

static const struct {
	const char *text, *command;
} continued[] = {
	{ "command = a \\\n  b\\\r\n\tc", "a b c" },
	{ "command = \\\n  a", "a" },
	{ "command = a \\\n#  b \\\n  c", "a c" },
	{ "command = a \\\n  [ -e b ]", "a [ -e b ]" },
	{ "    command = a \\\n\tb", "a b" },
	{ "command = a \\\nnice = 1", "a \\" },
	{ "  command = a \\\n  nice = 1", "a \\" },
	{ "command = a \\\n  \n  nice = 1", "a \\" },
	{ "command = a\n  nice = 1", "a" },
	{ "# a \\\n  command = b \\", "b \\" },
};

START_TEST(a_value_goes_on_in_a_deeper_line)
{
	g_autofree char *text = g_strconcat("[task t]\n", continued[_i].text, NULL);
	g_autoptr(json_t) file = parse(text, NULL);

	ck_assert_pstr_eq(
	    get_str(json_object_get(file, "[task t]"), "command"), continued[_i].command);
}
END_TEST

START_TEST(flags_survive_a_restart)
{
	char *typed[] = { "--lease", "1m1ms", "--default-timeout=none", "--drain", "0s", "--queue",
		"a b", "--queue=--c", "--no-worker", "--allow-shell-jobs=no", "--max-rss", "1.5G",
		"--nice", "-5", "--config", "relative", NULL };
	g_autoptr(json_t) own = NULL, first = NULL, own_again = NULL, second = NULL;
	g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);

	ck_assert(options_parse(typed, &own, &first, NULL));
	ck_assert_int_eq(json_object_size(first), 9);
	settings_to_argv(first, argv);
	g_ptr_array_add(argv, NULL);
	ck_assert(options_parse((char **)argv->pdata, &own_again, &second, NULL));
	ck_assert(json_equal(first, second));
}
END_TEST

static const struct {
	const char *url, *shown;
} urls[] = {
	{ "postgresql://me@db:5432,db2:5433/app?sslmode=require&passfile=/a@b" },
	{ "postgresql://db:5432/app?user=me@example.com" },
	{ "host=db dbname=app" },
	{ "postgres://me:secret@db/app", "postgres://me:***@db/app" },
	{ "postgres://me:se@c?ret@db/app", "postgres://me:***@db/app" },
	{ "postgres://me:sec/ret@db/app", "postgres://me:***@db/app" },
	{ "postgres:///app?pass%77ord=secret&a=b", "postgres:///app?password=***&a=b" },
	{ "postgres:///app?sslpassword=secret", "postgres:///app?sslpassword=***" },
	{ "host=db password='sec ret'", "***" },
};

START_TEST(a_password_is_hidden_and_is_no_flag)
{
	g_autoptr(json_t) flags = json_pack("{ss}", "database", urls[_i].url);
	g_autoptr(json_t) shown = settings_redact(flags);

	ck_assert_str_eq(
	    get_str(shown, "database"), urls[_i].shown ? urls[_i].shown : urls[_i].url);
	ck_assert(settings_check_flags(flags, NULL) == !urls[_i].shown);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_test(tc, a_file_as_people_save_it);
	tcase_add_loop_test(tc, a_mistake_is_named_with_its_line, 0, G_N_ELEMENTS(mistakes));
	tcase_add_loop_test(tc, a_value_goes_on_in_a_deeper_line, 0, G_N_ELEMENTS(continued));
	tcase_add_test(tc, flags_survive_a_restart);
	tcase_add_loop_test(tc, a_password_is_hidden_and_is_no_flag, 0, G_N_ELEMENTS(urls));
}
