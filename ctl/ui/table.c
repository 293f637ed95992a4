#include <inttypes.h>
#include <string.h>

#include "ctl/ui/table.h"
#include "lib/base/text.h"

#define GAP 2
#define SHRUNK_MIN 8
#define CUT_MARK ".."

struct cell {
	char *text;
	enum colour colour;
};

struct table {
	const struct column *columns;
	size_t count;
	GArray *cells; /* the titles are the first row */
	int *widths;   /* of each column's widest cell; 0 if it is left out */
};

static void
clear_cell(void *cell)
{
	g_free(((struct cell *)cell)->text);
}

table_t *
table_new(const struct column *columns)
{
	table_t *table = g_new0(table_t, 1);

	g_assert(columns[0].title);
	table->columns = columns;
	table->cells = g_array_new(FALSE, FALSE, sizeof(struct cell));
	g_array_set_clear_func(table->cells, clear_cell);
	for (; columns[table->count].title; table->count++) {
		struct cell title = { g_strdup(columns[table->count].title), BOLD };

		g_array_append_val(table->cells, title);
	}
	table->widths = g_new0(int, table->count);
	for (size_t i = 0; i < table->count; i++) {
		if (!(columns[i].flags & COLUMN_OPTIONAL))
			table->widths[i] = text_width(columns[i].title);
	}
	return table;
}

void
table_free(table_t *table)
{
	g_array_unref(table->cells);
	g_free(table->widths);
	g_free(table);
}

void
table_coloured(table_t *table, enum colour colour, const char *text)
{
	size_t i = table->cells->len % table->count;
	bool empty = !text || !*text;
	struct cell cell = { text_escape(empty ? "-" : text), empty ? DIM : colour };

	g_array_append_val(table->cells, cell);
	if (!empty) {
		int width = text_width(cell.text), title = text_width(table->columns[i].title);

		table->widths[i] = MAX(table->widths[i], MAX(width, title));
	}
}

void
table_text(table_t *table, const char *text)
{
	table_coloured(table, PLAIN, text);
}

void
table_state(table_t *table, const char *state)
{
	table_coloured(table, state_colour(state), state);
}

void
table_int(table_t *table, int64_t n)
{
	table_printf(table, "%" PRId64, n);
}

void
table_error_count(table_t *table, int64_t n)
{
	g_autofree char *text = g_strdup_printf("%" PRId64, n);

	table_coloured(table, n ? RED : PLAIN, text);
}

void
table_printf(table_t *table, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *text = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	table_text(table, text);
}

size_t
table_rows(const table_t *table)
{
	return table->cells->len / table->count - 1;
}

/* Narrows the widest of the columns that may shrink, until the table fits or none can. */
static void
shrink_to_fit(const table_t *table, int *widths, int room)
{
	int total = -GAP;

	for (size_t i = 0; i < table->count; i++)
		total += widths[i] ? widths[i] + GAP : 0;
	for (; total > room; total--) {
		int *widest = NULL;

		for (size_t i = 0; i < table->count; i++) {
			if ((table->columns[i].flags & COLUMN_SHRINKS) && widths[i] > SHRUNK_MIN &&
			    (!widest || widths[i] > *widest))
				widest = &widths[i];
		}
		if (!widest)
			return;
		--*widest;
	}
}

static char *
truncate_to_width(const char *text, int width)
{
	if (text_width(text) <= width)
		return g_strdup(text);

	GString *out = g_string_new(NULL);
	int left = width - (int)strlen(CUT_MARK);

	for (const char *p = text; *p; p = g_utf8_next_char(p)) {
		left -= char_width(g_utf8_get_char(p));
		if (left < 0)
			break;
		g_string_append_unichar(out, g_utf8_get_char(p));
	}
	return g_string_free(g_string_append(out, CUT_MARK), FALSE);
}

static void
render_row(const table_t *table, size_t row, const int *widths, GString *out)
{
	int pending_spaces = 0; /* written before the next cell, so that no line ends in spaces */

	for (size_t i = 0; i < table->count; i++) {
		struct cell *cell =
		    &g_array_index(table->cells, struct cell, row * table->count + i);

		if (widths[i] == 0)
			continue;

		g_autofree char *text = truncate_to_width(cell->text, widths[i]);
		int slack = widths[i] - text_width(text);
		bool right = table->columns[i].flags & COLUMN_RIGHT;

		g_string_append_printf(out, "%*s", pending_spaces + (right ? slack : 0), "");
		append_coloured(out, cell->colour, text);
		pending_spaces = GAP + (right ? 0 : slack);
	}
	g_string_append_c(out, '\n');
}

void
table_render(const table_t *table, GString *out, int width)
{
	g_autofree int *widths = g_memdup2(table->widths, table->count * sizeof(int));

	if (width > 0)
		shrink_to_fit(table, widths, width);
	for (size_t row = 0; row <= table_rows(table); row++)
		render_row(table, row, widths, out);
}

void
table_print(const table_t *table)
{
	g_autoptr(GString) out = g_string_new(NULL);

	table_render(table, out, terminal_width(stdout));
	fputs(out->str, stdout);
}

void
table_print_or(const table_t *table, const char *if_empty)
{
	if (table_rows(table) > 0)
		table_print(table);
	else
		print_note("%s", if_empty);
}
