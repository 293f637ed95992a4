/* Users' text: from files, and to terminals, shells and JSON. */
#include "lib/base/text.h"
#include "lib/base/value.h"
#include "tests/unit/unit.h"

#define BYTES(s) s, sizeof(s) - 1

static const struct {
	const char *text, *escaped, *word;
} texts[] = {
	{ "a/b-c.d=1", "a/b-c.d=1", "a/b-c.d=1" },
	{ "", "", "''" },
	{ "it's $é", "it's $é", "'it'\\''s $é'" },
	{ "'\\\n\t", "'\\\\n\\t", "$'\\'\\\\\\n\\t'" },
	{ "\x1b[2J\x7f", "\\x1b[2J\\x7f", "$'\\x1b[2J\\x7f'" },
	{ "\xc2\x9b", "\\xc2\\x9b", "$'\\xc2\\x9b'" },
	{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8", "$'\\xe2\\x80\\xa8'" },
	{ "\xff\xc3", "\\xff\\xc3", "$'\\xff\\xc3'" },
};

START_TEST(text_cannot_act_on_a_terminal_or_a_shell)
{
	g_autofree char *escaped = text_escape(texts[_i].text);
	g_autofree char *word = text_shell_word(texts[_i].text);

	ck_assert_str_eq(escaped, texts[_i].escaped);
	ck_assert_str_eq(word, texts[_i].word);
}
END_TEST

static const struct {
	const char *data;
	size_t len;
	const char *want; /* the lines, joined by |; or the start of the error */
} files[] = {
	{ BYTES(""), "" },
	{ BYTES("a\n\nb"), "a||b" },
	{ BYTES("\xef\xbb\xbfx\r\n\xef\xbb\xbfy\r\n"), "x|y" },
	{ BYTES("a\rb\r"), "a|b" },
	{ BYTES("a\rb\n"), "a\rb" },
	{ BYTES("\xff\xfex\0\r\0\n\0\xe9\0"), "x|é" },
	{ BYTES("\xfe\xff\0x"), "x" },
	{ BYTES("\xff\xfex"), "f:1: broken UTF-16" },
	{ BYTES("a\nb\0"), "f:2: a NUL byte" },
};

START_TEST(files_as_people_save_them)
{
	g_autoptr(GError) err = NULL;
	g_auto(GStrv) lines = text_split_lines("f", files[_i].data, files[_i].len, &err);
	g_autofree char *got =
	    lines ? g_strjoinv("|", lines) : g_strndup(err->message, strcspn(err->message, ";"));

	ck_assert_str_eq(got, files[_i].want);
}
END_TEST

START_TEST(the_nearest_word_is_near)
{
	static const char *const words[] = { "queue", "priority", "max-waiting", NULL };

	ck_assert_str_eq(text_nearest("qeueu", words), "queue");
	ck_assert_str_eq(text_nearest("prio", words), "priority");
	ck_assert_str_eq(text_nearest("MAX_WAITING", words), "max-waiting");
	ck_assert_str_eq(text_nearest("waiting", words), "max-waiting");
	ck_assert_ptr_null(text_nearest("banana", words));
}
END_TEST

START_TEST(any_value_makes_valid_json)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(json_t) value =
	    json_pack("[oIf]", value_bytes(BYTES("\"\\\n\0\xff")), (json_int_t)INT64_MIN, 0.1);
	g_autoptr(json_t) want = json_loads(
	    "[\"\\\"\\\\\\n\\u0000\\ufffd\", -9223372036854775808, 0.1]", JSON_ALLOW_NUL, NULL);

	value_dump(out, value);

	g_autoptr(json_t) got = json_loads(out->str, JSON_ALLOW_NUL, NULL);

	ck_assert_msg(json_equal(got, want), "%s", out->str);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_loop_test(tc, text_cannot_act_on_a_terminal_or_a_shell, 0, G_N_ELEMENTS(texts));
	tcase_add_loop_test(tc, files_as_people_save_them, 0, G_N_ELEMENTS(files));
	tcase_add_test(tc, the_nearest_word_is_near);
	tcase_add_test(tc, any_value_makes_valid_json);
}
