/* Looks at this machine for what would keep a crontab's lines from working as they did. */
#pragma once

#include "lib/base/value.h"

/* Warns if a command starts with what looks like a user's name, as in /etc/crontab. */
void crontab_warn_of_users(const char *name, const json_t *entries);

/* Cron mails a line's owner unless MAILTO is set.  Does the same if there is a sendmail. */
void crontab_mail_owners(const char *name, char *const *lines, json_t *entries);
