#include "proto/schedule_zone.h"

#include "lib/base/error.h"
#include "lib/cron/zone.h"

char *
schedule_zone(const char *given, GError **err)
{
	char *name = given != NULL ? g_strdup(given) : zone_of_host();

	if (name == NULL)
		fail(err, ERR_INVALID,
		    "neither TZ nor /etc/localtime gives this host's time zone by name; give one "
		    "such as Europe/Berlin with --tz, or with CRON_TZ in a crontab");
	return name;
}
