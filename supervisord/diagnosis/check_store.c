/* doctor's check of the store: whether it answers, and whose transactions hold it up. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/diagnosis/explain.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/store.h"

/* How long a transaction may last before it is worth naming. */
#define OUR_LOCKS_MAX (10 * SECOND)
#define OTHERS_LOCKS_MAX SECOND
#define SNAPSHOT_MAX HOUR

static void
name_backends(struct db *db, struct check *c, json_t *found, const char *harm)
{
	g_autoptr(json_t) backends = found;
	json_t *b;
	size_t i;

	json_array_foreach (backends, i, b) {
		int64_t pid = get_int(b, "pid", 0), age = get_int(b, "age", -1);
		const char *application = get_str(b, "application");

		check_add(c, STATUS_WARN,
		    "backend %" PRId64 " (role %s, %s) %s%s; to end it, in psql: "
		    "SELECT pg_terminate_backend(%" PRId64 ");",
		    pid, printable(db, get_str(b, "role")),
		    application && *application ? printable(db, application) : "unnamed", harm,
		    age < 0 ? "" :
			      db_printf(db, ", in a transaction %s old (%s)", duration_text(age).s,
				  get_str(b, "state")),
		    pid);
	}
}

void
check_store(struct check *c, struct db *db)
{
	if (db->shared) {
		name_backends(db, c,
		    db_rows(db, "backends_in_the_way",
			ARGS(INT(OUR_LOCKS_MAX), INT(OTHERS_LOCKS_MAX), INT(FINDINGS_MAX))),
		    "holds locks that can keep jobs from moving");
		name_backends(db, c,
		    db_rows(db, "backends_old", ARGS(INT(SNAPSHOT_MAX), INT(FINDINGS_MAX))),
		    "keeps vacuum from removing old rows");
	}
	if (store_long_write())
		check_add(c, STATUS_OK, "%s is under way", store_long_write());
	if (!c->lines)
		check_add(c, STATUS_OK, "%s answers", db->shared ? "PostgreSQL" : "SQLite");
}

void
check_store_failed(struct check *c, const char *failure)
{

	if (store_is_shared())
		check_add(c, STATUS_FAIL,
		    "PostgreSQL cannot be used: %s; Drover keeps trying, so fix the server or the "
		    "link, then: %s doctor",
		    failure, local_host()->ctl);
	else
		check_add(c, STATUS_FAIL, "SQLite cannot be used: %s", failure);
}
