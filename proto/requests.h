/* The keys of each request about jobs and queues.  droverctl's options come from here too. */
#pragma once

#include "proto/field.h"

extern const struct field filter_fields[];  /* FILTERS */
extern const struct field id_fields[];	    /* get */
extern const struct field ids_fields[];	    /* one job or several, in place of FILTERS */
extern const struct field dry_run_fields[]; /* submit, cancel, retry, prune */

extern const struct field list_fields[];
extern const struct field logs_fields[];
extern const struct field logs_tail_fields[];
extern const struct field logs_wait_fields[];
extern const struct field wait_fields[];
extern const struct field cancel_fields[];
extern const struct field retry_fields[];
extern const struct field edit_fields[];
extern const struct field prune_fields[];
extern const struct field why_fields[];
extern const char *const history_periods[];
extern const struct field history_fields[];
extern const struct field doctor_fields[];
extern const struct field alert_name_fields[];

extern const struct field audit_page_fields[];

#define BACKUP_PIECE_MAX (1 << 20) /* bytes of a backup in one message */
extern const struct field backup_fields[];
extern const struct field restore_fields[];

extern const struct field queue_fields[]; /* queue.pause, queue.resume, queue.set */
extern const struct field queue_pause_fields[];
extern const struct field queue_limit_fields[];

extern const struct field attempt_fields[]; /* whatever a job calls for itself */
extern const struct field step_name_fields[];
extern const struct field progress_fields[];
extern const struct field sleep_fields[];
extern const struct field timeout_fields[]; /* await, gate */
extern const struct field send_fields[];
extern const struct field join_fields[];
extern const struct field child_fields[]; /* submit */
extern const struct field step_done_fields[];
extern const struct field gate_fields[];
extern const struct field gate_answer_fields[]; /* approve, reject */
