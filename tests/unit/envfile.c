#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/envfile.h"
#include "tests/unit/unit.h"

/* The variables as JSON, or the error after the file's name. */
static char *
read_text(const char *text)
{
	g_autofree char *path = NULL;
	g_autoptr(json_t) vars = json_object();
	g_autoptr(GError) err = NULL;
	GString *out = g_string_new(NULL);

	close(g_file_open_tmp(NULL, &path, NULL));
	ck_assert(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	if (envfile_read(path, vars, &err))
		value_dump(out, vars);
	else
		g_string_append(out, err->message + strlen(path));
	g_unlink(path);
	return g_string_free(out, false);
}

static const char *const cases[][2] = {
	{ "", "{}" },
	{ "# note\n\n \t\nA=1\nA=2", "{\"A\":\"2\"}" },
	{ "\xef\xbb\xbf"
	  "A=1\r\nb=2\r\n",
	    "{\"A\":\"1\",\"b\":\"2\"}" },
	{ "  export  A = two words  \nexported=\n", "{\"A\":\"two words\",\"exported\":\"\"}" },
	{ "A=a#b=c # note\nB= # note\nC=#c", "{\"A\":\"a#b=c\",\"B\":\"\",\"C\":\"#c\"}" },
	{ "A=$HOME it's\\n", "{\"A\":\"$HOME it's\\\\n\"}" },
	{ "A=' \\n # \"' # note", "{\"A\":\" \\\\n # \\\"\"}" },
	{ "A=\"\\n\\\"\\$\\\\\\d\"", "{\"A\":\"\\n\\\"$\\\\\\\\d\"}" },
	{ "A=\"one\r\n\r\n# two\"\r\nB=1", "{\"A\":\"one\\n\\n# two\",\"B\":\"1\"}" },
	{ "A=1\nsecret", ":2: expected NAME=VALUE, with a name of letters, digits and _" },
	{ "=1", ":1: expected NAME=VALUE, with a name of letters, digits and _" },
	{ "A='1\n2'\n1B=1", ":3: expected NAME=VALUE, with a name of letters, digits and _" },
	{ "\nA=\"open\\\nB=1\n", ":2: the quote that opens here is never closed" },
	{ "A='a'b", ":1: text follows the closing quote; quote the whole value" },
};

START_TEST(files)
{
	g_autofree char *got = read_text(cases[_i][0]);

	ck_assert_str_eq(got, cases[_i][1]);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_loop_test(tc, files, 0, G_N_ELEMENTS(cases));
}
