/* The service import command, which prints the sections that match a supervisord.conf. */
#include "ctl/common/ctl.h"
#include "ctl/import/supervisor_conf.h"
#include "ctl/ui/output.h"

static void
print_section(const json_t *service)
{
	json_t *keys = json_object_get(service, "keys"), *value;
	const char *key;

	print_line("[service %s]", get_str(service, "name"));
	if (!get_str(keys, "user"))
		print_line(
		    "# With no user, it runs as Drover's own. Supervisor may have used root.");
	json_object_foreach (keys, key, value) {
		if (json_is_string(value))
			print_line("%s = %s", key, json_string_value(value));
		for (size_t i = 0; i < json_array_size(value); i++)
			print_line("%s = %s", key, json_string_value(json_array_get(value, i)));
	}
}

static bool
run_import(struct ctl *ctl, GError **err)
{
	const char *path = ctl_operand(ctl, 0), *warning;
	g_auto(GStrv) lines = text_read_lines(path, err);
	g_autoptr(json_t) warnings = json_object();
	g_autoptr(json_t) services =
	    lines ? supervisor_conf_read(path, lines, warnings, err) : NULL;
	json_t *each;
	size_t i;

	if (!services)
		return false;
	json_object_foreach (warnings, warning, each)
		print_warning("%s", warning);
	if (json_array_size(services) == 0)
		return fail(err, ERR_INVALID, "%s has no [program:NAME] to import", path);
	json_array_foreach (services, i, each) {
		if (i > 0 && !ctl->json)
			print_line("%s", "");
		(ctl->json ? print_json : print_section)(each);
	}
	return true;
}

const struct command cmd_service_import = {
	.name = "service import",
	.group = GROUP_SERVICES,
	.summary = "print the sections that match a supervisord.conf",
	.usage = "FILE|-",
	.details = "Changes nothing, and names on stderr what it cannot carry over.",
	.example = "droverctl service import /etc/supervisor/supervisord.conf >services.conf",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_import,
};
