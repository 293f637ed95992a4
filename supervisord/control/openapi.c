#include "supervisord/control/openapi.h"

#include "supervisord/base/token.h"

static const struct {
	const char *type; /* NULL for any */
	bool has_range;
	const char *unit;
} types[] = {
	[FIELD_BOOL] = { "boolean" },
	[FIELD_INT] = { "integer", true },
	[FIELD_SIZE] = { "integer", true, "bytes" },
	[FIELD_REAL] = { "number", true },
	[FIELD_DURATION] = { "integer", true, "milliseconds" },
	[FIELD_TIME] = { "string", false, "RFC 3339" },
	[FIELD_MOMENT] = { "string", false, "RFC 3339, or a duration such as 2h" },
	[FIELD_CHOICE] = { "string" },
	[FIELD_NAME] = { "string" },
	[FIELD_TEXT] = { "string" },
	[FIELD_PATH] = { "string", false, "an absolute path" },
	[FIELD_BYTES] = { "string" },
	[FIELD_JSON] = { NULL },
	[FIELD_ENV] = { "object" },
	[FIELD_RATE] = { "string", false, "such as 100/1m" },
};

static json_t *
field_schema(const struct field *f)
{
	const char *unit = types[f->type].unit;
	json_t *schema = json_pack("{ss*}", "type", types[f->type].type);

	if (types[f->type].has_range) {
		set_int(schema, "minimum", f->zero ? 0 : field_min(f));
		set_int(schema, "maximum", field_max(f));
	}
	if (f->choices)
		json_object_set_new(schema, "enum", json_array());
	for (const char *const *choice = f->choices; choice && *choice; choice++)
		json_array_append_new(json_object_get(schema, "enum"), value_str(*choice));
	if (f->flags & FIELD_LIST)
		schema = json_pack("{ss so}", "type", "array", "items", schema);
	if (f->help)
		json_object_set_new(schema, "description",
		    unit ? value_printf("%s (%s)", f->help, unit) : value_str(f->help));
	return schema;
}

static json_t *
request_schema(field_tables tables)
{
	json_t *properties = json_object(), *required = json_array();

	for (; *tables; tables++) {
		for (const struct field *f = *tables; f->key; f++) {
			if (json_object_get(properties, f->key))
				continue;
			json_object_set_new(properties, f->key, field_schema(f));
			if (f->flags & FIELD_REQUIRED)
				json_array_append_new(required, value_str(f->key));
		}
	}
	return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
	    required, "additionalProperties", false);
}

static json_t *
json_content(const char *description, json_t *schema)
{
	return json_pack("{ss s{s{so}}}", "description", description, "content", "application/json",
	    "schema", schema);
}

static json_t *
operation(const struct method *m, json_t *body)
{
	json_t *roles = json_array();

	for (unsigned role = 0; role_names[role]; role++)
		if (m->remote.roles & (1U << role))
			json_array_append_new(roles, value_str(role_names[role]));
	return json_pack("{s{ss so so s{so s{ss}}}}", "post", "operationId", m->name, "x-roles",
	    roles, "requestBody", body, "responses", "200",
	    json_content(
		"The result: see drover-protocol(7).", json_pack("{ss}", "type", "object")),
	    "default", "$ref", "#/components/responses/error");
}

static void
add_path(json_t *paths, const struct method *m)
{
	g_autofree char *path = g_strconcat("/api/", m->name, NULL);

	if (!g_str_equal(m->name, "hook")) {
		json_object_set_new(paths, path,
		    operation(m, json_content("Its keys.", request_schema(m->fields))));
		return;
	}

	json_t *hook = operation(m, json_content("The job's params.", json_object()));

	json_object_set_new(hook, "parameters",
	    json_pack("[{ss ss sb s{ss}}]", "name", "task", "in", "path", "required", true,
		"schema", "type", "string"));
	json_object_set_new(paths, "/hooks/{task}", hook);
}

static json_t *
components(void)
{
	json_t *error = json_pack("{ss s{s{ss s{s{ss} s{ss}}}}}", "type", "object", "properties",
	    "error", "type", "object", "properties", "code", "type", "string", "message", "type",
	    "string");

	return json_pack("{s{s{ss ss}} s{so}}", "securitySchemes", "token", "type", "http",
	    "scheme", "bearer", "responses", "error",
	    json_content("A refusal or a failure.", error));
}

json_t *
openapi_document(const struct method *methods, size_t count, const char *url)
{
	json_t *paths = json_object();

	/* A method without a table of keys is a worker's, which needs a connection that lasts. */
	for (const struct method *m = methods; m < methods + count; m++)
		if (m->remote.roles && m->fields)
			add_path(paths, m);
	return json_pack("{ss s{ss ss} s[{ss}] s[{s[]}] so so}", "openapi", "3.1.0", "info",
	    "title", "Drover", "version", PACKAGE_VERSION, "servers", "url", url ? url : "/",
	    "security", "token", "paths", paths, "components", components());
}
