#include <math.h>
#include <msgpack.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/wire.h"

#define READ_SIZE 65536
#define NOT_RPC "not a msgpack-RPC message; a request is [0, id, method, [map]]"

static json_t *to_value(const msgpack_object *o, GError **err);

static bool
is_text(const msgpack_object *o)
{
	return o->type == MSGPACK_OBJECT_STR || o->type == MSGPACK_OBJECT_BIN;
}

static json_t *
fail_not_json(GError **err, const char *what)
{
	fail(err, ERR_INVALID, "the message holds %s; send only what JSON can hold", what);
	return NULL;
}

static json_t *
to_map(const msgpack_object_map *map, GError **err)
{
	g_autoptr(json_t) out = json_object();

	for (uint32_t i = 0; i < map->size; i++) {
		const msgpack_object_str *key = &map->ptr[i].key.via.str;

		if (!is_text(&map->ptr[i].key) || !g_utf8_validate_len(key->ptr, key->size, NULL))
			return fail_not_json(err, "a key that is not UTF-8 text");

		json_t *value = to_value(&map->ptr[i].val, err);

		if (!value)
			return NULL;
		json_object_setn_new_nocheck(out, key->size ? key->ptr : "", key->size, value);
	}
	if (json_object_size(out) != map->size)
		return fail_not_json(err, "a map with the same key twice");
	return g_steal_pointer(&out);
}

static json_t *
to_list(const msgpack_object_array *array, GError **err)
{
	g_autoptr(json_t) out = json_array();

	for (uint32_t i = 0; i < array->size; i++)
		if (json_array_append_new(out, to_value(&array->ptr[i], err)) != 0)
			return NULL;
	return g_steal_pointer(&out);
}

static json_t *
to_value(const msgpack_object *o, GError **err)
{
	switch (o->type) {
	case MSGPACK_OBJECT_NIL:
		return json_null();
	case MSGPACK_OBJECT_BOOLEAN:
		return json_boolean(o->via.boolean);
	case MSGPACK_OBJECT_POSITIVE_INTEGER:
		if (o->via.u64 > INT64_MAX)
			return fail_not_json(err, "an integer of over 63 bits (" NUMBER_LIMITS ")");
		return json_integer((json_int_t)o->via.u64);
	case MSGPACK_OBJECT_NEGATIVE_INTEGER:
		return json_integer(o->via.i64);
	case MSGPACK_OBJECT_FLOAT32:
	case MSGPACK_OBJECT_FLOAT64:
		return isfinite(o->via.f64) ? json_real(o->via.f64) :
					      fail_not_json(err, "NaN or infinity");
	case MSGPACK_OBJECT_STR:
	case MSGPACK_OBJECT_BIN:
		return value_bytes(o->via.str.ptr, o->via.str.size);
	case MSGPACK_OBJECT_ARRAY:
		return to_list(&o->via.array, err);
	case MSGPACK_OBJECT_MAP:
		return to_map(&o->via.map, err);
	default:
		return fail_not_json(err, "an extension type, such as a timestamp");
	}
}

static void
read_parameters(const msgpack_object_map *map, struct message *msg)
{
	if ((msg->body = to_map(map, &msg->error)))
		return;
	msg->readable = json_object();
	for (uint32_t i = 0; i < map->size; i++) {
		g_autoptr(json_t) pair = to_map(&(msgpack_object_map){ 1, &map->ptr[i] }, NULL);

		json_object_update(msg->readable, pair);
	}
}

/* Returns false if the message is malformed.  Bad parameters only set msg->error. */
static bool
read_call(const msgpack_object *method, const msgpack_object *params, struct message *msg)
{
	const msgpack_object_array *list = &params->via.array;

	if (!is_text(method))
		return false;
	msg->method = g_strndup(
	    method->via.str.size ? method->via.str.ptr : "", MIN(method->via.str.size, 256));
	if (memchr(msg->method, '\0', MIN(method->via.str.size, 256)))
		return false;
	if (params->type == MSGPACK_OBJECT_ARRAY && list->size == 0)
		msg->body = json_object();
	else if (params->type == MSGPACK_OBJECT_ARRAY && list->size == 1 &&
	    list->ptr->type == MSGPACK_OBJECT_MAP)
		read_parameters(&list->ptr->via.map, msg);
	else
		fail(
		    &msg->error, ERR_INVALID, "the parameters must be an array that holds one map");
	return true;
}

static bool
read_reply(const msgpack_object *error, const msgpack_object *result, struct message *msg)
{
	if (error->type == MSGPACK_OBJECT_NIL) {
		msg->body = to_value(result, &msg->error);
		return true;
	}

	g_autoptr(json_t) map = to_value(error, NULL);

	msg->error = error_from_json(map);
	return true;
}

static bool
is_number_upto(const msgpack_object *o, uint64_t max)
{
	return o->type == MSGPACK_OBJECT_POSITIVE_INTEGER && o->via.u64 <= max;
}

static bool
read_message(const msgpack_object *o, struct message *msg)
{
	const msgpack_object *part = o->via.array.ptr;

	if (o->type != MSGPACK_OBJECT_ARRAY || o->via.array.size < 3 ||
	    !is_number_upto(&part[0], MESSAGE_NOTIFICATION))
		return false;
	if (part[0].via.u64 == MESSAGE_NOTIFICATION)
		return o->via.array.size == 3 && read_call(&part[1], &part[2], msg);
	if (!is_number_upto(&part[1], UINT32_MAX))
		return false;
	msg->type = part[0].via.u64;
	msg->id = part[1].via.u64;
	if (o->via.array.size != 4)
		return false;
	return (msg->type == MESSAGE_REPLY ? read_reply : read_call)(&part[2], &part[3], msg);
}

static bool
unpack_message(const uint8_t *data, size_t len, struct message *msg)
{
	msgpack_zone zone;
	msgpack_object o;
	size_t offset = 0;

	if (!msgpack_zone_init(&zone, 1000))
		return false;

	bool ok = msgpack_unpack((const char *)data, len, &offset, &zone, &o) > 0 &&
	    read_message(&o, msg);

	msgpack_zone_destroy(&zone);
	return ok;
}

/*
 * Finds the type and id of a message that is refused without being unpacked.  It copies the first
 * two elements into an array of three (0x93), ends it with nil (0xc0), and unpacks that.  0xdc and
 * 0xdd start arrays with a 16-bit and a 32-bit length.
 */
static void
find_request_id(const uint8_t *data, size_t len, struct message *msg)
{
	size_t start = *data == 0xdc ? 3 : *data == 0xdd ? 5 : 1;
	uint8_t head[1 + 9 + 9 + 1] = { 0x93 };
	size_t size = 1;

	for (int i = 0; i < 2; i++) {
		struct scan scan = { 0 };
		size_t at = start + size - 1;
		ssize_t n = at < len ? scan_value(&scan, data + at, MIN(len - at, 9), NULL) : 0;

		if (n <= 0)
			return;
		memcpy(head + size, data + at, n);
		size += n;
	}
	head[size++] = 0xc0;
	unpack_message(head, size, msg);
	message_clear(msg);
}

void
message_clear(struct message *msg)
{
	g_clear_pointer(&msg->method, g_free);
	g_clear_pointer(&msg->body, json_decref);
	g_clear_pointer(&msg->readable, json_decref);
	g_clear_error(&msg->error);
}

void
inbox_add(struct inbox *in, const void *data, size_t len)
{
	if (len == 0)
		return;
	if (in->start > 0) {
		in->end -= in->start;
		memmove(in->data, in->data + in->start, in->end);
		in->start = 0;
	}
	if (in->end + len > in->room) {
		in->room = in->end + in->end / 2 + len;
		in->data = g_realloc(in->data, in->room);
	}
	memcpy(in->data + in->end, data, len);
	in->end += len;
}

ssize_t
inbox_read(struct inbox *in, int fd)
{
	/* Reading straight into the inbox would keep this much allocated for every idle peer. */
	uint8_t buf[READ_SIZE];
	ssize_t n = read(fd, buf, sizeof buf);

	if (n > 0)
		inbox_add(in, buf, n);
	return n;
}

void
inbox_clear(struct inbox *in)
{
	g_free(in->data);
	*in = (struct inbox){ 0 };
}

int
inbox_next(struct inbox *in, struct message *msg, GError **err)
{
	size_t len = in->end - in->start;

	*msg = (struct message){ .type = MESSAGE_NOTIFICATION };
	if (len == 0) {
		inbox_clear(in);
		return 0;
	}

	const uint8_t *data = in->data + in->start;

	if ((*data & 0xf0) != 0x90 && *data != 0xdc && *data != 0xdd) {
		fail(err, ERR_INVALID, NOT_RPC);
		return -1;
	}

	ssize_t size = scan_value(&in->scan, data, len, err);

	if (size < 0)
		find_request_id(data, len, msg);
	if (size <= 0)
		return (int)size;
	if (!unpack_message(data, size, msg)) {
		message_clear(msg);
		fail(err, ERR_INVALID, NOT_RPC);
		return -1;
	}
	msg->size = size;
	in->start += size;
	in->scan = (struct scan){ 0 };
	return 1;
}

static int
write_bytes(void *out, const char *data, size_t len)
{
	text_append(out, data, len);
	return 0;
}

static bool
is_utf8(const char *s, size_t len)
{
	const char *end = s + len, *stop;

	/* GLib counts a NUL as invalid, but it is valid UTF-8. */
	while (!g_utf8_validate_len(s, end - s, &stop)) {
		if (*stop != '\0')
			return false;
		s = stop + 1;
	}
	return true;
}

static void
pack_text(msgpack_packer *pk, const char *s, size_t len)
{
	if (is_utf8(s, len))
		msgpack_pack_str(pk, len);
	else
		msgpack_pack_bin(pk, len);
	write_bytes(pk->data, s, len);
}

static void
pack_value(msgpack_packer *pk, json_t *value)
{
	switch (value ? json_typeof(value) : JSON_NULL) {
	case JSON_OBJECT:
		msgpack_pack_map(pk, json_object_size(value));
		for (void *i = json_object_iter(value); i; i = json_object_iter_next(value, i)) {
			pack_text(pk, json_object_iter_key(i), json_object_iter_key_len(i));
			pack_value(pk, json_object_iter_value(i));
		}
		break;
	case JSON_ARRAY:
		msgpack_pack_array(pk, json_array_size(value));
		for (size_t i = 0; i < json_array_size(value); i++)
			pack_value(pk, json_array_get(value, i));
		break;
	case JSON_STRING:
		pack_text(pk, json_string_value(value), json_string_length(value));
		break;
	case JSON_INTEGER:
		msgpack_pack_int64(pk, json_integer_value(value));
		break;
	case JSON_REAL:
		msgpack_pack_double(pk, json_real_value(value));
		break;
	case JSON_TRUE:
		msgpack_pack_true(pk);
		break;
	case JSON_FALSE:
		msgpack_pack_false(pk);
		break;
	case JSON_NULL:
		msgpack_pack_nil(pk);
		break;
	}
}

static msgpack_packer
pack_header(GString *out, enum message_type type, uint32_t id)
{
	msgpack_packer pk = { out, write_bytes };

	msgpack_pack_array(&pk, type == MESSAGE_NOTIFICATION ? 3 : 4);
	msgpack_pack_uint8(&pk, type);
	if (type != MESSAGE_NOTIFICATION)
		msgpack_pack_uint32(&pk, id);
	return pk;
}

static void
pack_call(msgpack_packer pk, const char *method, const json_t *map)
{
	pack_text(&pk, method, strlen(method));
	msgpack_pack_array(&pk, 1);
	if (map)
		pack_value(&pk, (json_t *)map);
	else
		msgpack_pack_map(&pk, 0);
}

void
wire_request(GString *out, uint32_t id, const char *method, const json_t *map)
{
	pack_call(pack_header(out, MESSAGE_REQUEST, id), method, map);
}

void
wire_notification(GString *out, const char *method, const json_t *map)
{
	pack_call(pack_header(out, MESSAGE_NOTIFICATION, 0), method, map);
}

void
wire_reply(GString *out, uint32_t id, const json_t *result, const GError *error)
{
	msgpack_packer pk = pack_header(out, MESSAGE_REPLY, id);
	g_autoptr(json_t) map = error ? error_to_json(error) : NULL;

	pack_value(&pk, map);
	pack_value(&pk, error ? NULL : (json_t *)result);
}
