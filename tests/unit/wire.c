/* Framing and msgpack: every encoding of each type, the limits, and what is not a message. */
#include <string.h>

#include "lib/base/error.h"
#include "proto/wire.h"
#include "tests/unit/unit.h"

#define REPLY "94 01 07 c0 "	     /* [1, 7, nil, and then the result */
#define REQUEST "94 00 07 a1 6d 91 " /* [0, 7, "m", [ and then the map */

static GString *
bytes(const char *hex)
{
	GString *out = g_string_new(NULL);

	for (char *end; *hex; hex = end + strspn(end, " "))
		g_string_append_c(out, (char)g_ascii_strtoull(hex, &end, 16));
	return out;
}

/* Gives it a byte at a time, until there is a verdict. */
static int
receive(const char *head, const char *rest, struct message *msg, GError **err)
{
	g_autofree char *hex = g_strconcat(head, rest, NULL);
	g_autoptr(GString) data = bytes(hex);
	struct inbox in = { 0 };
	int status = 0;

	for (size_t i = 0; i < data->len && status == 0; i++) {
		inbox_add(&in, data->str + i, 1);
		status = inbox_next(&in, msg, err);
	}
	ck_assert_msg(status <= 0 || msg->size == data->len, "%s ended early", hex);
	inbox_clear(&in);
	return status;
}

/* The first encoding of each is the one that Drover writes. */
static const struct {
	const char *json, *encodings[11];
} values[] = {
	{ "null", { "c0" } },
	{ "false", { "c2" } },
	{ "true", { "c3" } },
	{ "5",
	    { "05", "cc 05", "cd 00 05", "ce 00 00 00 05", "cf 00 00 00 00 00 00 00 05", "d0 05",
		"d1 00 05", "d2 00 00 00 05", "d3 00 00 00 00 00 00 00 05" } },
	{ "-3", { "fd", "d0 fd", "d1 ff fd", "d2 ff ff ff fd", "d3 ff ff ff ff ff ff ff fd" } },
	{ "9223372036854775807", { "cf 7f ff ff ff ff ff ff ff", "d3 7f ff ff ff ff ff ff ff" } },
	{ "-9223372036854775808", { "d3 80 00 00 00 00 00 00 00" } },
	{ "-1.25", { "cb bf f4 00 00 00 00 00 00", "ca bf a0 00 00" } },
	{ "\"\"", { "a0", "d9 00", "da 00 00", "db 00 00 00 00", "c4 00", "c5 00 00" } },
	{ "\"\\u00e9\\u0000\"",
	    { "a3 c3 a9 00", "d9 03 c3 a9 00", "da 00 03 c3 a9 00", "db 00 00 00 03 c3 a9 00",
		"c4 03 c3 a9 00", "c5 00 03 c3 a9 00", "c6 00 00 00 03 c3 a9 00" } },
	{ "[]", { "90", "dc 00 00", "dd 00 00 00 00" } },
	{ "[[], 1]", { "92 90 01", "dc 00 02 90 01", "dd 00 00 00 02 dc 00 00 01" } },
	{ "{}", { "80", "de 00 00", "df 00 00 00 00" } },
	{ "{\"k\": {\"\": 1}}",
	    { "81 a1 6b 81 a0 01", "de 00 01 c4 01 6b 81 c4 00 01",
		"df 00 00 00 01 a1 6b 81 a0 01" } },
};

START_TEST(every_encoding_is_read)
{
	g_autoptr(json_t) want =
	    json_loads(values[_i].json, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	g_autoptr(GString) out = g_string_new(NULL), usual = bytes(values[_i].encodings[0]);
	struct message msg;

	for (const char *const *hex = values[_i].encodings; *hex; hex++) {
		ck_assert_int_eq(receive(REPLY, *hex, &msg, NULL), 1);
		ck_assert_msg(json_equal(msg.body, want), "%s", *hex);
		message_clear(&msg);
	}
	wire_reply(out, 7, want, NULL);
	ck_assert(g_string_equal(g_string_erase(out, 0, 4), usual));
}
END_TEST

START_TEST(what_is_not_utf8_goes_as_bin)
{
	g_autoptr(json_t) value = value_bytes("a\0\xff", 3);
	g_autoptr(GString) out = g_string_new(NULL), want = bytes(REPLY "c4 03 61 00 ff");

	wire_reply(out, 7, value, NULL);
	ck_assert(g_string_equal(out, want));
}
END_TEST

/* The request is refused, and the connection can go on. */
static const char *const bad_parameters[] = { "01", "81 01 01", "81 a1 ff 01", "81 a1 00 01",
	"82 a1 6b 01 c4 01 6b 02", "81 a0 cf 80 00 00 00 00 00 00 00", "81 a0 ca 7f c0 00 00",
	"81 a0 cb 7f f0 00 00 00 00 00 00", "81 a0 d4 01 00", "81 a0 d5 01 00 00",
	"81 a0 d6 ff 00 00 00 00", "81 a0 d7 01 0 0 0 0 0 0 0 0",
	"81 a0 d8 01 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0", "81 a0 c7 01 01 00", "81 a0 c8 00 01 01 00",
	"81 a0 c9 00 00 00 01 01 00" };

START_TEST(only_what_json_can_hold)
{
	struct message msg;

	ck_assert_int_eq(receive(REQUEST, bad_parameters[_i], &msg, NULL), 1);
	ck_assert(msg.id == 7 && !msg.body);
	ck_assert(g_error_matches(msg.error, DROVER_ERROR, ERR_INVALID));
	message_clear(&msg);
}
END_TEST

static const struct {
	const char *hex;
	enum error_code code;
	uint32_t id; /* to which the refusal can be addressed */
} fatal[] = {
	{ "47", ERR_INVALID },
	{ "90", ERR_INVALID },
	{ "94 03 07 a0 90", ERR_INVALID },
	{ "94 00 ff a0 90", ERR_INVALID },
	{ "94 00 cf 00 00 00 01 00 00 00 00 a0 90", ERR_INVALID },
	{ "93 00 07 a0", ERR_INVALID, 7 },
	{ "94 00 07 01 90", ERR_INVALID, 7 },
	{ "94 00 07 a1 00 90", ERR_INVALID, 7 },
	{ REQUEST "c1", ERR_INVALID, 7 },
	{ "dd ff ff ff ff", ERR_TOO_LARGE },
	{ REQUEST "df ff ff ff ff", ERR_TOO_LARGE, 7 },
	{ REQUEST "db ff ff ff ff", ERR_TOO_LARGE, 7 },
	{ "dc 00 04 00 cd 01 00 c6 00 40 00 00", ERR_TOO_LARGE, 256 },
};

START_TEST(what_ends_a_connection)
{
	g_autoptr(GError) err = NULL;
	struct message msg;

	ck_assert_int_eq(receive("", fatal[_i].hex, &msg, &err), -1);
	ck_assert_int_eq(err->code, fatal[_i].code);
	ck_assert_int_eq(msg.type == MESSAGE_REQUEST ? msg.id : 0, fatal[_i].id);
}
END_TEST

/* Scans a 32-bit header for n, and then n times the filler. */
static ssize_t
scan_filled(uint8_t first, uint32_t n, uint8_t filler)
{
	g_autofree uint8_t *data = memset(g_malloc(5 + n), filler, 5 + n);

	data[0] = first;
	memcpy(data + 1, &(uint32_t){ GUINT32_TO_BE(n) }, 4);
	return scan_value(&(struct scan){ 0 }, data, 5 + n, NULL);
}

START_TEST(the_limits_are_exact)
{
	uint8_t nested[NESTING_MAX + 2] = { 0 };

	ck_assert_int_eq(scan_filled(0xdb, MESSAGE_MAX - 5, 'x'), MESSAGE_MAX);
	ck_assert_int_eq(scan_filled(0xdb, MESSAGE_MAX - 4, 'x'), -1);
	ck_assert_int_gt(scan_filled(0xdd, VALUES_MAX - 1, 0), 0);
	ck_assert_int_eq(scan_filled(0xdd, VALUES_MAX, 0), -1);
	ck_assert_int_gt(scan_filled(0xdd, CONTAINERS_MAX - 1, 0x90), 0);
	ck_assert_int_eq(scan_filled(0xdd, CONTAINERS_MAX, 0x80), -1);
	memset(nested, 0x91, NESTING_MAX + 1);
	ck_assert_int_eq(scan_value(&(struct scan){ 0 }, nested, sizeof nested, NULL), -1);
	ck_assert_int_eq(
	    scan_value(&(struct scan){ 0 }, nested + 1, NESTING_MAX + 1, NULL), NESTING_MAX + 1);
}
END_TEST

START_TEST(the_deepest_message_can_be_unpacked)
{
	g_autoptr(GString) hex = g_string_new(NULL);
	struct message msg;

	for (int depth = 2; depth <= NESTING_MAX; depth++)
		g_string_append(hex, "91 ");
	ck_assert_int_eq(receive(REPLY, g_string_append(hex, "00")->str, &msg, NULL), 1);
	ck_assert_int_eq(value_weigh(msg.body).depth, NESTING_MAX - 1);
	message_clear(&msg);
}
END_TEST

START_TEST(pipelined_messages_come_in_order)
{
	g_autoptr(GError) refusal = g_error_new(DROVER_ERROR, ERR_QUEUE_FULL, "full");
	g_autoptr(GString) out = g_string_new(NULL);
	struct inbox in = { 0 };
	struct message msg;

	wire_request(out, UINT32_MAX, "get", NULL);
	wire_notification(out, "worker.ping", NULL);
	wire_reply(out, 3, NULL, refusal);
	inbox_add(&in, out->str, out->len - 1);

	ck_assert_int_eq(inbox_next(&in, &msg, NULL), 1);
	ck_assert(msg.type == MESSAGE_REQUEST && msg.id == UINT32_MAX && json_is_object(msg.body));
	message_clear(&msg);
	ck_assert_int_eq(inbox_next(&in, &msg, NULL), 1);
	ck_assert_int_eq(msg.type, MESSAGE_NOTIFICATION);
	ck_assert_str_eq(msg.method, "worker.ping");
	message_clear(&msg);
	ck_assert_int_eq(inbox_next(&in, &msg, NULL), 0);
	inbox_add(&in, out->str + out->len - 1, 1);
	ck_assert_int_eq(inbox_next(&in, &msg, NULL), 1);
	ck_assert(msg.id == 3 && g_error_matches(msg.error, DROVER_ERROR, ERR_QUEUE_FULL));
	message_clear(&msg);
	ck_assert_int_eq(inbox_next(&in, &msg, NULL), 0);
	ck_assert_ptr_null(in.data);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_loop_test(tc, every_encoding_is_read, 0, G_N_ELEMENTS(values));
	tcase_add_test(tc, what_is_not_utf8_goes_as_bin);
	tcase_add_loop_test(tc, only_what_json_can_hold, 0, G_N_ELEMENTS(bad_parameters));
	tcase_add_loop_test(tc, what_ends_a_connection, 0, G_N_ELEMENTS(fatal));
	tcase_add_test(tc, the_limits_are_exact);
	tcase_add_test(tc, the_deepest_message_can_be_unpacked);
	tcase_add_test(tc, pipelined_messages_come_in_order);
}
