#include "lib/base/mail.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

#define LINE_MAX_BYTES 990 /* SMTP allows 998 */
#define SUBJECT_MAX_BYTES 900
#define ENCODED_WORD_BYTES 39 /* with "Subject: ", that makes a line of under 76 */

char *
mail_find_sendmail(void)
{
	static const char *const places[] = { "sendmail", "/usr/sbin/sendmail",
		"/usr/lib/sendmail" };
	char *path = NULL;

	for (size_t i = 0; !path && i < G_N_ELEMENTS(places); i++)
		path = g_find_program_in_path(places[i]);
	return path;
}

char **
mail_addresses(const char *text, GError **err)
{
	g_auto(GStrv) words = g_strsplit_set(text, ", \t", -1);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (strlen(text) > MAIL_ADDRESSES_MAX) {
		fail(err, ERR_INVALID, "the addresses are over %d bytes; use a mailing list",
		    MAIL_ADDRESSES_MAX);
		return NULL;
	}
	if (text[strspn(text, ", \t")] == '\0') {
		fail(err, ERR_INVALID, "there is no address; write root or ops@example.com");
		return NULL;
	}
	for (char **word = words; *word; word++) {
		if (**word == '-' || (*word)[strspn(*word, MAIL_ADDRESS_CHARACTERS)] != '\0') {
			fail(err, ERR_INVALID,
			    "\"%s\" is not a plain address; write root or ops@example.com", *word);
			return NULL;
		}
		if (**word)
			g_strv_builder_add(builder, *word);
	}
	return g_strv_builder_end(builder);
}

/* As RFC 2047 says.  Each word holds whole characters. */
static void
append_encoded_words(GString *out, const char *text)
{
	while (*text) {
		const char *end = text;

		while (*end && g_utf8_next_char(end) - text <= ENCODED_WORD_BYTES)
			end = g_utf8_next_char(end);

		g_autofree char *word = g_base64_encode((const guchar *)text, end - text);

		g_string_append_printf(out, "=?UTF-8?B?%s?=%s", word, *end ? "\n " : "");
		text = end;
	}
}

static void
append_subject(GString *out, const char *subject)
{
	g_autofree char *line = text_escape(subject);

	if (strlen(line) > SUBJECT_MAX_BYTES)
		*g_utf8_find_prev_char(line, line + SUBJECT_MAX_BYTES) = '\0';
	g_string_append(out, "Subject: ");
	/* Text that only looks encoded is encoded too, or the reader would decode it. */
	if (g_str_is_ascii(line) && !strstr(line, "=?"))
		g_string_append(out, line);
	else
		append_encoded_words(out, line);
	g_string_append_c(out, '\n');
}

static bool
needs_encoding(const char *body)
{
	for (size_t length; *body; body += length + (body[length] == '\n')) {
		length = strcspn(body, "\r\n");
		if (length > LINE_MAX_BYTES || body[length] == '\r')
			return true;
	}
	return false;
}

static void
append_base64_lines(GString *out, const char *body)
{
	g_autofree char *encoded = g_base64_encode((const guchar *)body, strlen(body));

	for (size_t at = 0, length = strlen(encoded); at < length; at += 76)
		g_string_append_printf(out, "%.76s\n", encoded + at);
}

char *
mail_compose(char **addresses, const char *subject, const char *body)
{
	g_autofree char *to = g_strjoinv(",", addresses);
	GString *out = g_string_new(NULL);
	bool encode = needs_encoding(body);

	g_string_printf(out, "To: %s\n", to);
	append_subject(out, subject);
	g_string_append_printf(out,
	    "Auto-Submitted: auto-generated\n"
	    "MIME-Version: 1.0\n"
	    "Content-Type: text/plain; charset=UTF-8\n"
	    "Content-Transfer-Encoding: %s\n\n",
	    encode ? "base64" : "8bit");
	if (encode)
		append_base64_lines(out, body);
	else
		g_string_append(out, body);
	if (out->str[out->len - 1] != '\n')
		g_string_append_c(out, '\n');
	return g_string_free(out, FALSE);
}
