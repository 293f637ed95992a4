#include "supervisord/backup/dump.h"

#include <string.h>

#include "lib/base/error.h"
#include "supervisord/backup/archive.h"
#include "supervisord/backup/catalog.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/backend.h"
#include "supervisord/store/store.h"

struct dump {
	struct db *db;
	struct archive archive;
	size_t columns; /* of the current table */
	int64_t rows;
};

static void
write_header(struct dump *d)
{
	const local_host_t *local = local_host_for(d->db);
	g_autoptr(json_t) meta = db_row(d->db, "store_id", NULL);
	g_autoptr(json_t) header = json_object();

	set_str(header, "version", PACKAGE_VERSION);
	set_int(header, "schema", db_int(d->db, "stored_format", NULL, 0));
	set_str(header, "store", store_kind());
	set_str(header, "store_id", get_str(meta, "id"));
	set_str(header, "node", local->node);
	set_str(header, "host", local->host);
	set_int(header, "last_id", db_int(d->db, "last_id", NULL, 0));
	set_time(header, "time", d->db->now);
	archive_write_json(&d->archive, BLOCK_HEADER, header);
}

static void
write_row(const struct cell *row, void *arg)
{
	struct dump *d = arg;

	archive_write_row(&d->archive, row, d->columns);
	d->rows++;
	if (d->archive.error)
		db_skip_remaining_rows(d->db);
}

static void
write_table(struct dump *d, const struct table *table)
{
	g_autoptr(GString) sql = g_string_new("SELECT");
	json_t *names = json_array();
	g_autoptr(json_t) about = json_pack("{ss so}", "name", table->name, "columns", names);

	d->columns = table->columns->len;
	d->rows = 0;
	for (guint i = 0; i < d->columns && !d->archive.error; i++) {
		const struct column *c = &g_array_index(table->columns, struct column, i);

		if (c->type == CELL_END || i >= COLUMNS_MAX)
			fail(&d->archive.error, ERR_WRONG_STATE,
			    "a backup cannot hold the column %s of the table %s; if that is not "
			    "Drover's, move it out of the store",
			    c->name, table->name);
		json_array_append_new(names, value_str(c->name));
		g_string_append_printf(sql, "%s %s", i ? "," : "", sql_identifier(d->db, c->name));
	}
	g_string_append_printf(sql, " FROM %s", sql_identifier(d->db, table->name));
	archive_write_json(&d->archive, BLOCK_TABLE, about);
	if (!d->archive.error)
		db_scan(d->db, db_define(d->db, sql->str), write_row, d);
}

json_t *
dump_store(struct db *db, int fd, GError **err)
{
	struct dump d = { db };
	g_autoptr(json_t) empty = json_object();
	int64_t jobs = 0;

	db_prolong(db, "drover backup");

	const GArray *tables = catalog_read(db);

	archive_begin_writing(&d.archive, fd);
	write_header(&d);
	for (guint i = 0; i < tables->len && !db->fault && !d.archive.error; i++) {
		const struct table *table = &g_array_index(tables, struct table, i);

		write_table(&d, table);
		jobs += strcmp(table->name, "job") == 0 ? d.rows : 0;
	}
	if (!db->fault)
		archive_write_json(&d.archive, BLOCK_END, empty);
	*err = g_steal_pointer(&d.archive.error);
	archive_clear(&d.archive);
	return *err ? NULL : json_pack("{sI}", "jobs", (json_int_t)jobs);
}
