#include "ctl/common/ctl.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/output.h"
#include "proto/files/dir.h"

static bool
is_interrupted(void *arg)
{
	return interrupt_pending();
}

static void
on_outage(const char *what, void *arg)
{
	print_note("the %s is away; waiting for it", what);
}

void
ctl_init(struct ctl *ctl, command_table commands)
{
	*ctl = (struct ctl){
		.commands = commands,
		.globals = json_object(),
		.options = json_object(),
		.operands = g_ptr_array_new(),
		.client = { .interrupted = is_interrupted, .on_outage = on_outage },
	};
}

void
ctl_choose_dir(struct ctl *ctl)
{
	ctl->dir = dir_choose(get_str(ctl->globals, "dir"), get_bool(ctl->globals, "system"));
	ctl->client.dir = ctl->dir;
}

void
ctl_clear(struct ctl *ctl)
{
	client_disconnect(&ctl->client);
	json_decref(ctl->globals);
	json_decref(ctl->options);
	g_ptr_array_unref(ctl->operands);
	g_free(ctl->dir);
}

const char *
ctl_operand(const struct ctl *ctl, unsigned n)
{
	return n < ctl->operands->len ? ctl->operands->pdata[n] : NULL;
}

json_t *
ctl_options_in(const struct ctl *ctl, const struct field *table)
{
	json_t *map = json_object();

	for (const struct field *f = table; f->key; f++) {
		json_t *value = json_object_get(ctl->options, f->key);

		if (value)
			json_object_set(map, f->key, value);
	}
	return map;
}

bool
ctl_parse_operand(struct ctl *ctl, const struct field *table, const char *key, GError **err)
{
	const struct field *f = field_by_key(FIELD_TABLES(table), key);

	if (field_parse(f, ctl_operand(ctl, 0), NULL, ctl->options, err))
		return true;
	g_prefix_error(err, "%s: ", f->arg);
	return false;
}

#undef ctl_usage_error
bool
ctl_usage_error(const struct ctl *ctl, GError **err, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *cause = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	return fail(err, ERR_INVALID, "%s; see: droverctl %s --help", cause, ctl->command->name);
}

char *
ctl_command_prefix(const struct ctl *ctl)
{
	g_autofree char *usual = dir_choose(NULL, false);

	if (strcmp(usual, ctl->dir) == 0)
		return g_strdup("droverctl");

	g_autofree char *word = text_shell_word(ctl->dir);
	return g_strconcat("droverctl --dir ", word, NULL);
}

bool
show_result(struct ctl *ctl, json_t *result, void (*show)(struct ctl *, const json_t *))
{
	if (!result)
		return false;
	if (ctl->json)
		print_json(result);
	else
		show(ctl, result);
	json_decref(result);
	return true;
}
