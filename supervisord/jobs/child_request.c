#include "supervisord/jobs/child_request.h"

#include <string.h>

#include "lib/base/error.h"
#include "proto/requests.h"

static void
hash_bytes(GChecksum *sum, const char *bytes, size_t len)
{
	uint64_t prefix = GUINT64_TO_BE(len);

	g_checksum_update(sum, (const guchar *)&prefix, sizeof prefix);
	g_checksum_update(sum, (const guchar *)bytes, (gssize)len);
}

/* The order of a map's keys does not count, since many languages change it from run to run. */
static void
hash_value(GChecksum *sum, const json_t *value)
{
	g_autoptr(GList) keys = NULL;
	char text[64];
	const char *key;
	json_t *item;

	hash_bytes(sum, text,
	    g_snprintf(text, sizeof text, "%d %zu %a", (int)json_typeof(value),
		json_object_size(value) + json_array_size(value) +
		    (size_t)json_integer_value(value),
		json_real_value(value)));
	if (json_is_string(value))
		hash_bytes(sum, json_string_value(value), json_string_length(value));
	for (size_t i = 0; i < json_array_size(value); i++)
		hash_value(sum, json_array_get(value, i));
	json_object_foreach ((json_t *)value, key, item)
		keys = g_list_prepend(keys, (char *)key);
	keys = g_list_sort(keys, (GCompareFunc)strcmp);
	for (const GList *l = keys; l; l = l->next) {
		hash_bytes(sum, l->data, strlen(l->data));
		hash_value(sum, json_object_get(value, l->data));
	}
}

static int64_t
digest_of(const json_t *spec)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
	int64_t digest[4];
	gsize len = sizeof digest;

	hash_value(sum, spec);
	g_checksum_get_digest(sum, (guint8 *)digest, &len);
	return GINT64_FROM_BE(digest[0]);
}

bool
child_request_take(json_t *spec, struct child_request **child, GError **err)
{
	const char *set = get_str(spec, "child");

	for (const struct field *f = child_fields; !set && f->key; f++)
		if (json_object_get(spec, f->key))
			return fail(err, ERR_INVALID, "\"%s\" goes only with \"child\"", f->key);
	if (!set)
		return true;
	if (!json_object_get(spec, "id") || !json_object_get(spec, "attempt"))
		return fail(
		    err, ERR_INVALID, "\"child\" needs the \"id\" and \"attempt\" of the parent");
	*child = g_new(struct child_request, 1);
	**child = (struct child_request){ get_int(spec, "id", 0), get_int(spec, "attempt", 0),
		g_strdup(set), g_strdup(get_str(spec, "step")), get_int(spec, "request", 0) };
	json_object_del(spec, "id");
	json_object_del(spec, "attempt");
	json_object_del(spec, "request");
	(*child)->digest = digest_of(spec);
	json_object_del(spec, "child");
	json_object_del(spec, "step");
	return true;
}

void
child_request_free(struct child_request *child)
{
	if (!child)
		return;
	g_free(child->set);
	g_free(child->step);
	g_free(child);
}
