#include <string.h>

#include "ctl/import/crontab.h"
#include "lib/base/text.h"
#include "tests/unit/unit.h"

static json_t *
parse(const char *text, bool system_format, GError **err)
{
	g_auto(GStrv) lines = text_split_lines("tab", text, strlen(text), NULL);
	g_autoptr(json_t) warnings = json_array();

	return crontab_parse("tab", lines, system_format, warnings, err);
}

static void
assert_json(const json_t *got, const char *text)
{
	g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
	g_autoptr(json_t) want = json_loads(quoted, 0, NULL);
	g_autoptr(json_t) common = json_pack("{s{ss ss} sb sb}", "env", "SHELL", "/bin/sh", "PATH",
	    "/usr/bin:/bin", "leave_running", true, "no_slot", true);

	json_object_update_recursive(common, want);
	json_object_update(want, common);
	ck_assert_msg(json_equal(got, want), "%s is not %s", json_dumps(got, 0), quoted);
}

START_TEST(the_sample)
{
	g_autofree char *path =
	    g_build_filename(g_getenv("srcdir"), "tests/cases/sample.crontab", NULL);
	g_auto(GStrv) lines = text_read_lines(path, NULL);
	g_autoptr(json_t) warnings = json_array();
	g_autoptr(json_t) entries = crontab_parse("tab", lines, false, warnings, NULL);

	ck_assert_uint_eq(json_array_size(entries), 7);
	assert_json(json_array_get(entries, 3),
	    "{'line': 10, 'expr': '0 8 1 * *', 'argv': ['/bin/bash', '-c', 'mail -s report root'], "
	    "'stdin': 'First line\\nSecond line\\n', 'env': {'SHELL': '/bin/bash', 'PATH': "
	    "'/usr/local/bin:/usr/bin:/bin', 'GREETING': 'hello world', 'MAILTO': "
	    "'ops@example.org'}, 'mail_to': 'ops@example.org'}");
	ck_assert_pstr_eq(get_str(json_array_get(entries, 4), "tz"), NULL);
	ck_assert_pstr_eq(get_str(json_array_get(entries, 5), "tz"), "Asia/Tokyo");
	ck_assert_uint_eq(json_array_size(warnings), 1);
	ck_assert(
	    g_str_has_prefix(json_string_value(json_array_get(warnings, 0)), "tab:12: CRON_TZ"));
}
END_TEST

static const struct {
	const char *text;
	bool system_format;
	const char *entry;
} readings[] = {
	{ "@daily date +\\%F \\\\n # x=1", false,
	    "{'line': 1, 'expr': '@daily', 'shell': 'date +%F \\\\\\\\n # x=1'}" },
	{ "@daily echo \\\\%a\\%b%", false,
	    "{'line': 1, 'expr': '@daily', 'shell': 'echo \\\\\\\\', 'stdin': 'a%b\\n'}" },
	{ "\xef\xbb\xbf# c\r\n\r\n@every 5m A=1 x\r\n", false,
	    "{'line': 3, 'expr': '@every 5m', 'shell': 'A=1 x'}" },
	{ "17 *\t* * *\troot\tcd / && x", true,
	    "{'line': 1, 'expr': '17 * * * *', 'user': 'root', 'shell': 'cd / && x'}" },
	{ "A = $B:c  \nB=' x '\nC=\nHOME=/srv\n@reboot x\nD=late", false,
	    "{'line': 5, 'expr': '@reboot', 'shell': 'x', 'cwd': '/srv', "
	    "'env': {'A': '$B:c', 'B': ' x ', 'C': '', 'HOME': '/srv'}}" },
	{ "CRON_TZ=Asia/Tokyo\nCRON_TZ=\nSHELL=/bin/sh\n@daily x", false,
	    "{'line': 4, 'expr': '@daily', 'shell': 'x', 'env': {'CRON_TZ': '', 'SHELL': "
	    "'/bin/sh'}}" },
	{ "LOGNAME=x\nRANDOM_DELAY=2\n-15~45 * L * * bob -n x -n", true,
	    "{'line': 3, 'expr': '15~45 * L * *', 'user': 'bob', 'shell': 'x -n', 'mail_on': "
	    "'failure', 'jitter_ms': 120000, 'env': {'RANDOM_DELAY': '2'}}" },
	{ "0 1 1 1 1 mon x", true,
	    "{'line': 1, 'expr': '0 1 1 1 1', 'user': 'mon', 'shell': 'x'}" },
	{ "* * * * * 7z a", false, "{'line': 1, 'expr': '* * * * *', 'shell': '7z a'}" },
};

START_TEST(reads_as_cron_does)
{
	g_autoptr(json_t) entries = parse(readings[_i].text, readings[_i].system_format, NULL);

	ck_assert_uint_eq(json_array_size(entries), 1);
	assert_json(json_array_get(entries, 0), readings[_i].entry);
}
END_TEST

static const struct {
	const char *text;
	bool system_format;
	const char *says;
} mistakes[] = {
	{ "@daily x\n\n61 * * * * x", false, "tab:3: bad minute" },
	{ "* * * * /bin/x", false, "tab:1: bad day of the week" },
	{ "* * * * *", false, "tab:1: there is no command" },
	{ "@daily %input", false, "tab:1: there is no command" },
	{ "@daily /bin/x", true, "tab:1: there is no command after the time and the user" },
	{ "0 */15 * * * * echo hi", false,
	    "tab:1: this time has six fields, and the first would be seconds; write five: "
	    "*/15 * * * *" },
	{ "0 30 2 ? * MON-FRI root x", true, "tab:1: this time has six fields" },
	{ "0 0 12 * * SUN x", false, "tab:1: this time has six fields" },
	{ "0 12 * * ? 2027 x", false, "tab:1: this time has more than five" },
	{ "@daily -q x", false, "tab:1: unknown option -q" },
	{ "@daily -n", false, "tab:1: there is no command" },
	{ "0\u00a01\u00a0*\u00a0*\u00a0*\u00a0x", false, "tab:1: this line has a no-break space" },
	{ "0 1 * * *\xa0/bin/x y", false, "tab:1: this line has a no-break space" },
	{ "@daily \u202fx", false, "tab:1: this line has a no-break space" },
	{ "\u00a0# comment", false, "tab:1: this line has a no-break space" },
	{ "A\u00a0=1", false, "tab:1: this line has a no-break space" },
	{ "MAILTO=-oQ/tmp", false, "tab:1: MAILTO: " },
	{ "RANDOM_DELAY=soon", false, "tab:1: RANDOM_DELAY must be" },
	{ "export A=1", false, "tab:1: this is neither" },
	{ "=1", false, "tab:1: an assignment needs a name" },
	{ "A=\"open", false, "tab:1: the value opens with" },
	{ "#\nCRON_TZ=Mars/Olympus", false, "tab:2: unknown time zone" },
};

START_TEST(a_bad_line_is_named)
{
	g_autoptr(GError) err = NULL;

	ck_assert_ptr_null(parse(mistakes[_i].text, mistakes[_i].system_format, &err));
	ck_assert_msg(g_str_has_prefix(err->message, mistakes[_i].says), "%s", err->message);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_test(tc, the_sample);
	tcase_add_loop_test(tc, reads_as_cron_does, 0, G_N_ELEMENTS(readings));
	tcase_add_loop_test(tc, a_bad_line_is_named, 0, G_N_ELEMENTS(mistakes));
}
