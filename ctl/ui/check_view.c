#include <string.h>

#include "ctl/ui/check_view.h"
#include "ctl/ui/output.h"

#define MESSAGE_COLUMN 6

void
check_print(const json_t *check)
{
	const char *status = get_str(check, "status"), *message = get_str(check, "message");
	g_autofree char *label = g_strdup_printf("%-*.4s", MESSAGE_COLUMN, status ? status : "");
	g_autofree char *name = text_escape(get_str(check, "name"));
	g_autoptr(GString) out = g_string_new(NULL);

	append_coloured(out, state_colour(status), label);
	append_coloured(out, BOLD, name);
	fputs(out->str, stdout);
	if (str_is(check, "status", "ok") && message && !strchr(message, '\n')) {
		print_line(": %s", message);
	} else {
		putchar('\n');
		print_indented(MESSAGE_COLUMN, message);
	}
}
