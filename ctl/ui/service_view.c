#include "ctl/ui/service_view.h"

const struct column service_columns[] = {
	{ "SERVICE" },
	{ "STATE" },
	{ "PID", COLUMN_RIGHT },
	{ "UP", COLUMN_RIGHT },
	{ "CRASHES", COLUMN_RIGHT },
	{ "ERROR", COLUMN_SHRINKS | COLUMN_OPTIONAL },
	{ 0 },
};

json_t *
service_rows(const json_t *services)
{
	json_t *rows = json_array(), *service, *row;
	size_t i, j;

	json_array_foreach (services, i, service) {
		const json_t *instances = json_object_get(service, "instances");
		const char *name = get_str(service, "name");

		json_array_foreach (instances, j, row) {
			row = json_copy(row);
			json_object_set_new(row, "name",
			    json_array_size(instances) > 1 ?
				value_printf("%s[%d]", name, (int)get_int(row, "number", 0)) :
				value_str(name));
			json_array_append_new(rows, row);
		}
	}
	return rows;
}

void
service_add_row(table_t *table, const json_t *row)
{
	int64_t pid = get_int(row, "pid", 0);

	table_text(table, get_str(row, "name"));
	table_state(table, get_str(row, "state"));
	if (pid)
		table_int(table, pid);
	else
		table_text(table, NULL);
	table_text(table, pid ? age_text(get_time(row, "started_at")).s : NULL);
	table_error_count(table, get_int(row, "crash_count", 0));
	table_text(table, get_str(row, "error"));
}

void
services_print(const json_t *services)
{
	g_autoptr(table_t) table = table_new(service_columns);
	g_autoptr(json_t) rows = service_rows(services);

	for (size_t i = 0; i < json_array_size(rows); i++)
		service_add_row(table, json_array_get(rows, i));
	table_print_or(
	    table, "there are no services; add a [service NAME] to the file, and reload");
}
