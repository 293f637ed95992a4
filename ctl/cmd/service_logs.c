/*
 * The service logs command.  It reads the files itself if it may, and otherwise asks the
 * supervisor, as the socket's group must.
 */
#include "ctl/common/ctl.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/output.h"
#include "proto/files/service_log.h"
#include "proto/service.h"

#define FOLLOW_INTERVAL 100

static const struct field follow_option[] = {
	{ "follow", FIELD_BOOL, NULL, "keep printing lines as they are written", .letter = 'f' },
	{ 0 },
};

struct source {
	json_t *request; /* for its next page */
	json_t *page;
	size_t printed; /* of that page's lines */
};

static void
source_clear(void *arg)
{
	struct source *s = arg;

	json_decref(s->request);
	json_decref(s->page);
}

static json_t *
read_page(struct ctl *ctl, const json_t *request, GError **err)
{
	g_autofree char *target = service_log_find(ctl->dir, get_str(request, "name"));
	g_autoptr(GError) why = NULL;
	json_t *page = target ? service_log_read(target, request, &why) : NULL;

	if (page)
		return page;
	if (!why || (why->code == ERR_FORBIDDEN && client_connect(&ctl->client, NULL)))
		return client_query(&ctl->client, "service.logs", request, err);
	g_propagate_error(err, g_steal_pointer(&why));
	return NULL;
}

static const json_t *
next_line(const struct source *s)
{
	return json_array_get(json_object_get(s->page, "lines"), s->printed);
}

/* Reads on until it has a line to print, or has reached the end. */
static bool
fill(struct ctl *ctl, struct source *s, GError **err)
{
	while (!next_line(s) && (!s->page || get_bool(s->page, "more"))) {
		json_decref(s->page);
		s->printed = 0;
		if (!(s->page = read_page(ctl, s->request, err)))
			return false;
		set_str(s->request, "cursor", get_str(s->page, "cursor"));
	}
	return true;
}

/* Only a terminal is protected from the service's control characters; a pipe gets its bytes. */
static void
print_log_line(const json_t *line, bool terminal)
{
	const json_t *text = json_object_get(line, "text");
	g_autofree char *prefix = g_strdup_printf("%s %s[%d] %s: ", get_str(line, "time"),
	    get_str(line, "service"), (int)get_int(line, "instance", 0), get_str(line, "stream"));

	if (terminal) {
		g_autofree char *plain =
		    g_strchomp(g_strdelimit(g_strdup(json_string_value(text)), "\t", ' '));

		print_line("%s%s", prefix, plain);
		return;
	}
	fputs(prefix, stdout);
	fwrite(json_string_value(text), 1, json_string_length(text), stdout);
	putchar('\n');
}

/* Prints all that there is now, merged by time. */
static bool
print_merged(struct ctl *ctl, struct source *sources, guint count, GError **err)
{
	bool terminal = is_terminal(stdout);

	while (!ferror(stdout)) {
		struct source *first = NULL;

		for (struct source *s = sources; s < sources + count; s++) {
			if (!fill(ctl, s, err))
				return false;
			if (next_line(s) &&
			    (!first ||
				g_strcmp0(get_str(next_line(s), "time"),
				    get_str(next_line(first), "time")) < 0))
				first = s;
		}
		if (!first)
			break;
		if (ctl->json)
			print_json(next_line(first));
		else
			print_log_line(next_line(first), terminal);
		first->printed++;
	}
	for (struct source *s = sources; s < sources + count; s++)
		g_clear_pointer(&s->page, json_decref);
	return true;
}

static bool
run_logs(struct ctl *ctl, GError **err)
{
	g_autoptr(GArray) array = g_array_new(false, false, sizeof(struct source));

	g_array_set_clear_func(array, source_clear);
	for (unsigned i = 0; i < ctl->operands->len; i++) {
		struct source s = { ctl_options_in(ctl, service_logs_fields) };

		set_str(s.request, "name", ctl_operand(ctl, i));
		g_array_append_val(array, s);
	}
	while (print_merged(ctl, &g_array_index(array, struct source, 0), array->len, err)) {
		if (!get_bool(ctl->options, "follow") || fflush(stdout) != 0)
			return true;
		sleep_unless_interrupted(FOLLOW_INTERVAL);
	}
	return false;
}

const struct command cmd_service_logs = {
	.name = "service logs",
	.group = GROUP_SERVICES,
	.summary = "print the last lines that services wrote",
	.usage = "NAME... [-f] [-n N] [--since WHEN]",
	.details = "Prints the last 100 lines of each, or with --since all from then on, merged by "
		   "time. It needs no supervisor.",
	.example = "droverctl service logs web worker -f",
	.options = FIELD_TABLES(service_logs_fields, follow_option),
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_SERVICE,
	.run = run_logs,
};
