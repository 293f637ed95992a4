/* The checks themselves, a file for each subject.  Each adds at least one line to c. */
#pragma once

#include "supervisord/diagnosis/check.h"

/* On the loop's thread. */
void check_supervisor(struct check *c);
void check_services(struct check *c); /* adds no line if there are none */
void check_audit(struct check *c);
void check_progress(struct check *c); /* adds no line if all is well */
void check_alerts(struct check *c);   /* after check_outbox(); adds no line if there are none */
void check_store_failed(struct check *c, const char *failure);

/* On a store thread. */
void check_store(struct check *c, struct db *db);
void check_workers(struct check *c, const struct snapshot *s);
void check_queue_health(struct check *c, const struct snapshot *s, int64_t waiting_threshold);
void check_outbox(struct check *c, struct db *db); /* adds no line if all is well */
void check_declarations(struct check *c, struct db *db, const char *kind); /* nor does this */
void check_forgotten(struct check *c, const struct snapshot *s); /* adds no line if all is well */

/* Names the pauses that have a reason or an end, unless the check has something worse to say. */
void note_planned_pauses(struct check *c, const struct snapshot *s);
void check_schedules(struct check *c, struct db *db);
