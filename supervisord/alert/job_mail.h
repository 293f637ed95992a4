/* --mail-to: mails what an attempt wrote, as cron does. */
#pragma once

#include "supervisord/jobs/finish.h"

/* For a store thread, in the transaction that ends an attempt of a job with that option. */
void mail_output(struct db *db, struct finish *f);
