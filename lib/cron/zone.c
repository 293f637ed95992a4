#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/cron/zone.h"

#define NAME_CHARS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/_+-"
#define LOCALTIME "/etc/localtime"

/* Refuses paths, "localtime", which differs between hosts, and right/, which has leap seconds. */
static bool
is_portable_name(const char *name)
{
	return g_ascii_isalpha(name[0]) && name[strspn(name, NAME_CHARS)] == '\0' &&
	    strcmp(name, "localtime") != 0 && !g_str_has_prefix(name, "right/");
}

/* The zoneinfo folder also holds text files, which GLib must not be given as zones. */
static bool
is_zone_file(const char *path)
{
	char magic[4];
	FILE *file = fopen(path, "re");

	if (file == NULL)
		return false;
	bool ok = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "TZif", 4) == 0;
	fclose(file);
	return ok;
}

GTimeZone *
zone_open(const char *name, GError **err)
{
	const char *dir = g_getenv("TZDIR");
	const char *file = name;
	GTimeZone *zone = NULL;

	if (g_ascii_strcasecmp(name, "UTC") == 0 || strcmp(name, "Etc/UTC") == 0)
		return g_time_zone_new_utc();

	/* GLib misreads Ireland's negative summer time.  London's clocks agree since 1968. */
	if (strcmp(name, "Europe/Dublin") == 0 || strcmp(name, "Eire") == 0)
		file = "Europe/London";

	g_autofree char *path = g_build_filename(
	    dir != NULL && dir[0] == '/' ? dir : "/usr/share/zoneinfo", file, NULL);
	if (is_portable_name(name) && is_zone_file(path))
		zone = g_time_zone_new_identifier(path);
	if (zone == NULL)
		fail(err, ERR_INVALID,
		    "unknown time zone \"%s\"; give a name from tzdata, such as Europe/Berlin or "
		    "UTC",
		    name);
	return zone;
}

static char *
name_in_path(const char *path)
{
	const char *name = path != NULL ? g_strrstr(path, "zoneinfo/") : NULL;

	if (name == NULL)
		return NULL;
	name += strlen("zoneinfo/");
	return g_strdup(g_str_has_prefix(name, "posix/") ? name + strlen("posix/") : name);
}

static char *
host_zone_setting(void)
{
	const char *tz = g_getenv("TZ");
	char *name = NULL;

	if (tz != NULL && tz[0] == ':')
		tz++;
	if (tz != NULL && (tz[0] == '\0' || strcmp(tz, "UTC0") == 0))
		return g_strdup("UTC");
	if (tz != NULL && strcmp(tz, LOCALTIME) != 0)
		return tz[0] == '/' ? name_in_path(tz) : g_strdup(tz);
	if (!g_file_test(LOCALTIME, G_FILE_TEST_EXISTS))
		return g_strdup("UTC");

	g_autofree char *target = g_file_read_link(LOCALTIME, NULL);
	name = name_in_path(target);
	if (name == NULL && g_file_get_contents("/etc/timezone", &name, NULL, NULL))
		g_strstrip(name);
	return name;
}

char *
zone_of_host(void)
{
	g_autofree char *name = host_zone_setting();
	g_autoptr(GTimeZone) zone = name != NULL ? zone_open(name, NULL) : NULL;

	return zone != NULL ? g_steal_pointer(&name) : NULL;
}
