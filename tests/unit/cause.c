/* The cause by which failures are grouped. */
#include <string.h>

#include "supervisord/jobs/cause.h"
#include "tests/unit/unit.h"

#define EXITED "exited with code 1"

static const struct {
	const char *printed, *cause, *argument;
} commands[] = {
	{ "", EXITED },
	{ " \n\n", EXITED },
	{ "starting\nrow 17 of 2000 is bad\r\n\n", "row N of N is bad" },
	{ "10%\r20%\r\033[1;31merror\033[0m: disk full", "error: disk full" },
	{ "cat: /srv/a/b.txt: Input/output error", "cat: PATH: Input/output error" },
	{ "cat: ./b: I/O error", "cat: PATH: I/O error" },
	{ "cat: in/b.txt: gone", "cat: PATH: gone" },
	{ "cat: 'my file.txt': gone", "cat: PATH: gone" },
	{ "cat: \"./it's\": gone", "cat: PATH: gone" },
	{ "cat: './it'\\''s \"so\"': gone", "cat: PATH: gone" },
	{ "can't open ‘a b/c.png’, and won't", "can't open PATH, and won't" },
	{ "convert: bad header in -a (1)'s.png", "convert: bad header in PATH", "in/-a (1)'s.png" },
	{ "no decoder for `./a b.png' @ x.c/Read/575.", "no decoder for PATH @ PATH", "./a b.png" },
	{ "failed to push", "failed to push", "push" },
	{ "GET https://u:p@h/a?k=1: refused", "GET URL: refused" },
	{ "lost 3f2b8c1e-9a4d-4c1b-8e2f-0a1b2c3d4e5f at 0x7ffe, 10.0.0.1", "lost N at N, N" },
	{ "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'email'\n",
	    "KeyError: 'email'" },
	{ "requests.exceptions.ReadTimeout: 30 s", "requests.exceptions.ReadTimeout: N s" },
	{ "java.io.IOException: closed\n\tat A.b(A.java:1)\n\t... 3 more\n",
	    "java.io.IOException: closed" },
	{ "Error: no\n    at f (a.js:1) {\n  code: 'X'\n}\n\nNode.js v18.1.0\n", "Error: no" },
	{ "bad \xff byte", "bad \xef\xbf\xbd byte" },
};

START_TEST(of_a_command)
{
	g_autoptr(json_t) argv = json_pack("[ss*]", "convert", commands[_i].argument);
	const char *printed = commands[_i].printed;
	g_autofree char *cause =
	    failure_cause(&(struct failure){ EXITED, true, printed, strlen(printed), argv });

	ck_assert_str_eq(cause, commands[_i].cause);
}
END_TEST

static const struct {
	const char *error, *cause;
	bool has_code;
} errors[] = {
	{ "HTTP 503", "HTTP 503", true },
	{ "killed by signal 9 (Killed)", "killed by signal 9 (Killed)", true },
	{ "ValueError: user 42\nmore", "ValueError: user N" },
	{ "Traceback (most recent call last):\n  x\nOSError: 5\n", "OSError: N" },
	{ "", "" },
};

START_TEST(of_any_other_error)
{
	g_autofree char *cause =
	    failure_cause(&(struct failure){ errors[_i].error, errors[_i].has_code, "noise", 5 });

	ck_assert_str_eq(cause, errors[_i].cause);
}
END_TEST

static const struct {
	const char *piece, *end;
} long_errors[] = { { "wörter ", " wörter..." }, { "ö", "öö..." } };

START_TEST(a_long_one_is_cut_between_words)
{
	g_autoptr(GString) error = g_string_new("Error: ");

	while (error->len < 600)
		g_string_append(error, long_errors[_i].piece);

	g_autofree char *cause = failure_cause(&(struct failure){ error->str });

	ck_assert(g_str_has_suffix(cause, long_errors[_i].end));
	ck_assert(g_utf8_validate(cause, -1, NULL) && g_utf8_strlen(cause, -1) <= 200);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_loop_test(tc, of_a_command, 0, G_N_ELEMENTS(commands));
	tcase_add_loop_test(tc, of_any_other_error, 0, G_N_ELEMENTS(errors));
	tcase_add_loop_test(tc, a_long_one_is_cut_between_words, 0, G_N_ELEMENTS(long_errors));
}
