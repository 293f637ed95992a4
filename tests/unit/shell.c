#include <glib.h>

#include "lib/os/shell.h"
#include "tests/unit/unit.h"

/* A "^" marks where exec belongs. */
static const char *const commands[] = {
	"^gunicorn app:app",
	"  ^app --name 'a; b' \"c | d\" e\\&f $(x | y) `z; z` 2>&1 >log # and; more",
	"^app \"$(echo \"a; b\")\" ${A:-c; d} $((1 + (2))) \"it's `e \"f; g\"`\"",
	"A=1 B='x y' ^app",
	"^app;",
	"cd /srv/app && ^app",
	"export A=1; umask 027 && ./migrate && A=2 ^app --serve",
	"exec app",
	"a | b",
	"a || b",
	"a & b",
	"app &",
	"(app)",
	"a && (b; c)",
	"{ a; b; }",
	"trap cleanup EXIT; app",
	". ./functions; serve",
	"f() { a; }; f",
	"while true; do app; done",
	"if a; then b; fi",
	"app; kill $$",
	"app && cd /",
	"A=1",
	"# app",
};

START_TEST(the_last_program_takes_the_shells_place_if_nothing_needs_the_shell)
{
	g_autoptr(GString) given = g_string_new(commands[_i]);
	g_autoptr(GString) wanted = g_string_new(commands[_i]);

	g_string_replace(given, "^", "", 1);
	g_string_replace(wanted, "^", "exec ", 1);

	g_autofree char *got = shell_with_exec(given->str);

	ck_assert_str_eq(got, wanted->str);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_loop_test(tc, the_last_program_takes_the_shells_place_if_nothing_needs_the_shell,
	    0, G_N_ELEMENTS(commands));
}
