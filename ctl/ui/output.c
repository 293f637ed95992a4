#include "ctl/ui/output.h"
#include "ctl/ui/progress.h"
#include "lib/base/error.h"

#define LABEL_WIDTH 16

void
print_json(const json_t *value)
{
	g_autoptr(GString) out = g_string_sized_new(256);

	value_dump(out, value);
	g_string_append_c(out, '\n');
	fwrite(out->str, 1, out->len, stdout);
}

G_GNUC_PRINTF(1, 0)
static char *
format_escaped(const char *fmt, va_list ap)
{
	g_autofree char *text = g_strdup_vprintf(fmt, ap);

	return text_escape(text);
}

void
print_line(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *line = format_escaped(fmt, ap);
	va_end(ap);
	puts(line);
}

void
print_note(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *line = format_escaped(fmt, ap);
	va_end(ap);
	progress_erase();
	fflush(stdout);
	fprintf(stderr, "droverctl: %s\n", line);
}

void
print_error(const GError *error)
{
	bool has_output = g_error_matches(error, DROVER_ERROR, ERR_NOT_READY);
	g_auto(GStrv) lines = g_strsplit(error->message, "\n", has_output ? -1 : 1);

	print_note("%s", lines[0] ? lines[0] : "");
	for (guint i = 1; lines[0] && lines[i]; i++) {
		g_autofree char *line = text_escape(g_strchomp(g_strdelimit(lines[i], "\t", ' ')));

		fprintf(stderr, "  %s\n", line);
	}
}

void
print_warning(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *text = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	print_note("warning: %s", text);
}

void
print_result_warning(const json_t *result)
{
	const char *warning = get_str(result, "warning");

	if (warning)
		print_warning("%s", warning);
}

void
print_indented(int column, const char *lines)
{
	g_auto(GStrv) each = g_strsplit(lines ? lines : "", "\n", 0);

	for (char **line = each; *line; line++) {
		if (**line)
			print_line("%*s%s", column, "", *line);
	}
}

void
print_field(const char *label, enum colour colour, const char *value)
{
	if (!value || !*value)
		return;

	g_autoptr(GString) out = g_string_new(NULL);
	g_autofree char *padded = g_strdup_printf("%-*s ", LABEL_WIDTH, label);
	g_autofree char *escaped = text_escape(value);

	append_coloured(out, DIM, padded);
	append_coloured(out, colour, escaped);
	puts(out->str);
}

void
print_fieldf(const char *label, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *value = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	print_field(label, PLAIN, value);
}
