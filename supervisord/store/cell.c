#include "supervisord/store/cell.h"

size_t
cells_count(const struct cell *args)
{
	size_t n = 0;

	while (args[n].type != CELL_END)
		n++;
	return n;
}

GArray *
cells_new(void)
{
	return g_array_new(false, false, sizeof(struct cell));
}

void
cells_add(GArray *cells, const struct cell *args)
{
	g_array_append_vals(cells, args, cells_count(args));
}
