/* The audit log, written and read back. */
#include <signal.h>
#include <sys/resource.h>

#include "lib/base/clock.h"
#include "proto/files/auditlog.h"
#include "supervisord/audit/audit.h"
#include "tests/unit/unit.h"

static char *dir;
static int skips;

static void
begin(void)
{
	dir = g_dir_make_tmp("drover-audit.XXXXXX", NULL);
	skips = 0;
	audit_init(dir, "here");
}

static void
count_skip(const char *path, int64_t line, const char *why)
{
	skips++;
}

/* All that was written; the files go. */
static json_t *
end(void)
{
	struct auditlog *log =
	    auditlog_open(&(struct auditlog_query){ dir, .skipped = count_skip });
	json_t *events = json_array();

	audit_close();
	for (json_t *event; (event = auditlog_next(log));)
		json_array_append_new(events, event);
	auditlog_close(log);
	g_spawn_sync(NULL, (char *[]){ "/bin/rm", "-r", dir, NULL }, NULL, 0, NULL, NULL, NULL,
	    NULL, NULL, NULL);
	g_free(dir);
	return events;
}

START_TEST(files_are_named_by_the_iso_week)
{
	static const char *const cases[][2] = {
		{ "2024-12-29T23:59:59.999Z", "d/audit/jobs-2024-W52.jsonl" },
		{ "2024-12-30T00:00:00Z", "d/audit/jobs-2025-W01.jsonl" },
		{ "2027-01-01T00:00:00Z", "d/audit/jobs-2026-W53.jsonl" },
		{ "2027-01-04T00:30:00+01:00", "d/audit/jobs-2026-W53.jsonl" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		int64_t time = 0;

		ck_assert(time_parse(cases[i][0], &time, NULL));

		g_autofree char *path = auditlog_path("d", "jobs", time);

		ck_assert_str_eq(path, cases[i][1]);
	}
}
END_TEST

START_TEST(any_value_makes_valid_json)
{
	begin();
	audit(AUDIT_JOBS, "e", &(struct peer){ .uid = 7, .login_uid = -1, .user = "me" },
	    A_FIELDS(A_INT("n", INT64_MIN), A_STR("s", "\"\n\xff"), A_STR("none", NULL),
		A_BOOL("b", true)));

	g_autoptr(json_t) events = end();
	json_t *event = json_array_get(events, 0);

	ck_assert_int_eq(get_int(event, "n", 0), INT64_MIN);
	ck_assert_str_eq(get_str(event, "s"), "\"\n\xef\xbf\xbd");
	ck_assert(get_bool(event, "b") && str_is(event, "user", "me"));
	ck_assert(json_is_null(json_object_get(event, "none")));
	ck_assert(json_is_null(json_object_get(event, "login_uid")));
}
END_TEST

START_TEST(lines_that_are_not_written_leave_no_trace)
{
	struct audit_lines *lines = audit_lines_new();

	begin();
	audit_add(lines, AUDIT_JOBS, "committed", NULL, NULL);
	audit_write(lines);
	audit_add(lines, AUDIT_JOBS, "rolled_back", NULL, NULL);
	audit_lines_free(lines);

	g_autoptr(json_t) events = end();

	ck_assert_int_eq(json_array_size(events), 1);
	ck_assert(str_is(json_array_get(events, 0), "event", "committed"));
}
END_TEST

START_TEST(a_write_that_is_cut_short_is_accounted_for)
{
	struct audit_lines *lines = audit_lines_new();
	struct rlimit usual;

	begin();
	for (int i = 0; i < 100; i++)
		audit_add(lines, AUDIT_JOBS, "e", NULL, NULL);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1009, usual.rlim_max });
	audit_write(lines);

	bool troubled = audit_error();

	setrlimit(RLIMIT_FSIZE, &usual);
	audit_lines_free(lines);
	ck_assert(troubled && !audit_error());

	g_autoptr(json_t) events = end();
	size_t kept = json_array_size(events) - 1;

	ck_assert_int_gt(kept, 0);
	ck_assert_int_eq(get_int(json_array_get(events, kept), "lost", 0), 100 - kept);
	ck_assert_int_eq(skips, 1);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_test(tc, files_are_named_by_the_iso_week);
	tcase_add_test(tc, any_value_makes_valid_json);
	tcase_add_test(tc, lines_that_are_not_written_leave_no_trace);
	tcase_add_test(tc, a_write_that_is_cut_short_is_accounted_for);
}
