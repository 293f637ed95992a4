/* Services as rows of a table, one for each instance. */
#pragma once

#include "ctl/ui/table.h"

extern const struct column service_columns[];

/* Returns a list of all their instances, each with its service's name added as "name". */
json_t *service_rows(const json_t *services);
void service_add_row(table_t *table, const json_t *row);

void services_print(const json_t *services);
