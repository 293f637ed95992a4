/*
 * The commands with which a job's script waits: gate, sleep, await and join.  The first time, each
 * has the attempt ended and never returns.  When the job runs again, it replays how the wait ended.
 */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "ctl/common/follow.h"
#include "ctl/common/in_job.h"
#include "ctl/ui/output.h"
#include "lib/os/proctree.h"
#include "proto/files/keeper_record.h"
#include "proto/launch.h"
#include "proto/requests.h"

#define TIMED_OUT 5
#define CHILD_FAILED 1

/* Whether the session holds only this process and the keeper that leads it. */
static bool
is_last_process_of_job(void)
{
	g_autoptr(GArray) all = proc_list();
	pid_t self = getpid(), session = getsid(0);
	bool has_keeper = false;

	for (guint i = 0; all && i < all->len; i++) {
		const struct proc *p = &g_array_index(all, struct proc, i);

		if (p->pid == session &&
		    (g_str_equal(p->name, KEEPER_NAME) || g_str_equal(p->name, LAUNCHER_NAME)))
			has_keeper = true;
		else if (p->session == session && p->pid != self && !p->dead)
			return false;
	}
	return has_keeper;
}

/*
 * Blocks while the worker ends the attempt.  If we exited on TERM, a script that traps TERM would
 * continue past the wait.  So we exit only once every other process of the job is gone; otherwise
 * the worker's KILL ends us.
 */
static void
wait_to_be_killed(const sigset_t *term)
{
	while (sigwaitinfo(term, NULL) < 0)
		continue;
	proctree_wait_until(is_last_process_of_job);
	_exit(128 + SIGTERM);
}

/* Returns how the wait ended, or NULL with an error.  If it has not ended, this does not return. */
static json_t *
replay_or_suspend(struct ctl *ctl, GError **err)
{
	sigset_t term, before;

	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, &before);

	json_t *result = client_retry_forever(&ctl->client, ctl->command->name, ctl->options, err);

	if (result && !get_bool(result, "done") && !get_bool(result, "approved"))
		wait_to_be_killed(&term);
	sigprocmask(SIG_SETMASK, &before, NULL);
	print_result_warning(result);
	if (result)
		ctl->status = get_bool(result, "timed_out") ? TIMED_OUT : 0;
	return result;
}

/* It is data for the script, so it is not escaped. */
static void
print_value(const json_t *value)
{
	size_t len = json_string_length(value);

	if (len == 0)
		return;
	fwrite(json_string_value(value), 1, len, stdout);
	if (json_string_value(value)[len - 1] != '\n')
		putchar('\n');
}

static void
show_answer(struct ctl *ctl, const json_t *result)
{
	if (get_bool(result, "timed_out"))
		print_note("%s %s timed out", ctl->command->name, ctl_operand(ctl, 0));
	print_value(json_object_get(result, "message"));
	print_value(json_object_get(result, "value"));
}

/* A script must be able to tell a failure of ours from the answers, which have statuses 1 and 5. */
static bool
begin_wait(struct ctl *ctl, GError **err)
{
	ctl->status = FOLLOW_FAILED;
	return identify_step(ctl, err);
}

static bool
run_gate(struct ctl *ctl, GError **err)
{
	return (json_object_get(ctl->options, "timeout_ms") ? begin_wait : identify_step)(
		   ctl, err) &&
	    show_result(ctl, replay_or_suspend(ctl, err), show_answer);
}

static bool
run_sleep(struct ctl *ctl, GError **err)
{
	return begin_wait(ctl, err) &&
	    field_parse(&sleep_fields[0], ctl_operand(ctl, 1), NULL, ctl->options, err) &&
	    show_result(ctl, replay_or_suspend(ctl, err), show_answer);
}

static bool
run_await(struct ctl *ctl, GError **err)
{
	return begin_wait(ctl, err) && show_result(ctl, replay_or_suspend(ctl, err), show_answer);
}

static void
note_join(struct ctl *ctl, int64_t children, int64_t failed)
{
	const char *set = ctl_operand(ctl, 0);
	g_autofree char *word = text_shell_word(set);

	if (children == 0)
		print_note("join %s: no child was submitted to this set", set);
	if (failed > 0)
		print_note("join %s: %" PRId64 " of %" PRId64
			   " did not complete; once they have been retried, join them again with: "
			   "droverctl retry %" PRId64 " --from %s",
		    set, failed, children, get_int(ctl->options, "id", 0), word);
}

static bool
run_join(struct ctl *ctl, GError **err)
{
	int64_t children = 0, failed = 0;

	if (!begin_wait(ctl, err))
		return false;
	do {
		g_autoptr(json_t) page = replay_or_suspend(ctl, err);
		json_t *child;
		size_t i;

		ctl->status = FOLLOW_FAILED;
		if (!page)
			return false;
		json_array_foreach (json_object_get(page, "children"), i, child) {
			print_json(child);
			children++;
			failed += !str_is(child, "state", "completed");
		}
		set_int(ctl->options, "cursor", get_int(page, "next", 0));
	} while (get_int(ctl->options, "cursor", 0));
	if (fflush(stdout) == 0 && !ferror(stdout))
		ctl->status = failed > 0 ? CHILD_FAILED : 0;
	note_join(ctl, children, failed);
	return true;
}

const struct command cmd_gate = {
	.name = "gate",
	.group = GROUP_WORKFLOWS,
	.summary = "in a job: go no further until someone approves",
	.usage = "NAME [-m QUESTION] [--timeout D]",
	.details =
	    "The attempt ends here and the job is paused, keeping its lock. After \"approve\" "
	    "it runs again from the top, and this prints the approver's text and exits 0.",
	.example = "droverctl gate release -m 'Ship to production?'",
	.options = FIELD_TABLES(gate_fields, timeout_fields),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_gate,
};

const struct command cmd_sleep = {
	.name = "sleep",
	.group = GROUP_WORKFLOWS,
	.summary = "in a job: go on after a time, and hold no slot",
	.usage = "NAME D",
	.details = "The attempt ends here and the job is delayed, keeping its lock. Then it runs "
		   "again from the top, and this exits 0.",
	.example = "droverctl sleep before-reminder 3d",
	.min_operands = 2,
	.max_operands = 2,
	.run = run_sleep,
};

const struct command cmd_await = {
	.name = "await",
	.group = GROUP_WORKFLOWS,
	.summary = "in a job: go no further until an event is sent",
	.usage = "NAME [--timeout D]",
	.details =
	    "Unless the event has come, the attempt ends here and the job is blocked, keeping "
	    "its lock. After \"send\" it runs again from the top, and this prints the value.",
	.example = "receipt=$(droverctl await paid --timeout 7d)",
	.options = FIELD_TABLES(timeout_fields),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_await,
};

const struct command cmd_join = {
	.name = "join",
	.group = GROUP_WORKFLOWS,
	.summary = "in a job: go no further until its children finish",
	.usage = "SET",
	.details = "The attempt ends here and the job is blocked, keeping its lock, until those "
		   "submitted with --child SET have finished. Then it runs again from the top, and "
		   "this prints a line of JSON for each. It exits 1 unless all completed.",
	.example = "droverctl join pages >results.jsonl",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_join,
};
