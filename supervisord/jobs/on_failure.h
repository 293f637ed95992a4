/* Reporting jobs that need a person: to the alerts, and with an --on-failure job. */
#pragma once

#include "supervisord/store/job.h"

/* Submits the task with these params, which it takes over. */
void submit_on_failure(struct db *db, const char *task, json_t *params);

/* For a job that has just gone dead: raises the alert, and submits the task if one is named. */
void report_dead_job(struct db *db, struct job *job);

/* Raises the alert for a job that has just paused at a gate. */
void report_gate(struct db *db, const struct job *job);

/* How alert/, which is above, hears of those two.  Set them at the start. */
struct job_alert_hooks {
	void (*dead)(struct db *db, const struct job *job);
	void (*at_gate)(struct db *db, const struct job *job);
};

void jobs_set_alert_hooks(const struct job_alert_hooks *hooks);
