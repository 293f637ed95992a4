/*
 * A delivery has a process of its own so that the supervisor neither loads libcurl nor searches
 * PATH, and so that its time limit holds even if the supervisor has gone meanwhile.
 */
#include "workerd/courier.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/mail.h"
#include "lib/base/text.h"
#include "lib/os/proctree.h"
#include "lib/os/spawn.h"
#include "proto/courier.h"
#include "workerd/curl.h"

#define OUTPUT_KEPT 400	    /* bytes of a program's output or a server's reply, for the error */
#define LAST_RESORT_AFTER 5 /* seconds past the time limit, for a system call that hangs */

struct program {
	char **argv;
	int output;
};

/* Runs in the child, and returns only on failure. */
static void
exec_program(void *arg)
{
	const struct program *p = arg;

	dup2(p->output, STDOUT_FILENO);
	dup2(p->output, STDERR_FILENO);
	execv(p->argv[0], p->argv);
}

/* Keeps the end of what the pipe holds now.  Returns false once it has no writer. */
static bool
read_output(int fd, GString *tail)
{
	char buf[65536];
	ssize_t n = read(fd, buf, sizeof buf);

	if (n > 0)
		g_string_append_len(tail, buf, n);
	if (tail->len > OUTPUT_KEPT)
		g_string_erase(tail, 0, (gssize)(tail->len - OUTPUT_KEPT));
	return n != 0;
}

/* Returns false if time ran out.  It does not wait for what the program leaves running. */
static bool
wait_for_exit(pid_t pid, int output, int64_t deadline, GString *tail)
{
	struct proc child = { 0 };

	proc_read(pid, &child);

	struct pollfd fds[] = { { proc_open(pid, child.start), POLLIN }, { output, POLLIN } };
	bool exited = fds[0].fd < 0;

	while (!exited && steady_now() < deadline) {
		poll(fds, G_N_ELEMENTS(fds), (int)MAX(deadline - steady_now(), 0));
		exited = fds[0].revents != 0;
		if (!read_output(output, tail))
			fds[1].fd = -1;
	}
	read_output(output, tail);
	return exited;
}

static bool
run_program(const char *what, char **argv, int64_t timeout, GError **err)
{
	g_autoptr(GString) tail = g_string_new(NULL);
	int pipe_fds[2], status = 0;

	if (!proctree_contain() || pipe2(pipe_fds, O_CLOEXEC) < 0)
		return fail(err, ERR_INTERNAL, "cannot run %s: %s", what, g_strerror(errno));

	pid_t pid = spawn_vfork(exec_program, &(struct program){ argv, pipe_fds[1] });

	if (pid < 0)
		return fail(err, ERR_INTERNAL, "cannot run %s: %s", argv[0], g_strerror(errno));
	close(pipe_fds[1]);
	fcntl(pipe_fds[0], F_SETFL, O_NONBLOCK);
	if (!wait_for_exit(pid, pipe_fds[0], steady_now() + timeout, tail)) {
		proctree_kill_and_reap();
		return fail(err, ERR_TIMEOUT, "%s did not finish within %s", what,
		    duration_text(timeout).s);
	}
	if (waitpid(pid, &status, 0) == pid && status == 0)
		return true;

	g_autofree char *how = wait_status_text(status);
	const char *said = g_strstrip(tail->str);

	return fail(err, ERR_INTERNAL, "%s %s%s%s", what, how, *said ? ": " : "", said);
}

static bool
send_mail(char **addresses, int64_t timeout, GError **err)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *path = mail_find_sendmail();

	if (!path)
		return fail(err, ERR_NOT_FOUND,
		    "there is no sendmail in PATH or /usr/sbin; install one, such as msmtp-mta");
	g_strv_builder_add_many(builder, path, "-i", "--", NULL);
	g_strv_builder_addv(builder, (const char **)addresses);

	g_auto(GStrv) argv = g_strv_builder_end(builder);

	return run_program("sendmail", argv, timeout, err);
}

static size_t
keep_start_of_reply(char *data, size_t size, size_t count, void *arg)
{
	GString *reply = arg;

	g_string_append_len(reply, data, (gssize)MIN(count, OUTPUT_KEPT - reply->len));
	return count;
}

/* libcurl's messages name only the host, and so none of the URL's secrets. */
static bool
perform(CURL *easy, GError **err)
{
	g_autoptr(GString) reply = g_string_new(NULL);
	char error[CURL_ERROR_SIZE] = "";
	long status = 0;

	curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, error);
	curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_start_of_reply);
	curl.easy_setopt(easy, CURLOPT_WRITEDATA, reply);

	CURLcode code = curl.easy_perform(easy);

	curl.easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
	curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, NULL);
	if (status / 100 == 2)
		return true;
	if (status == 0)
		return fail(err, ERR_INTERNAL, "the request failed: %s",
		    *error && code != CURLE_URL_MALFORMAT ? error : curl.easy_strerror(code));
	if (status / 100 == 3)
		return fail(err, ERR_INTERNAL,
		    "HTTP %ld; redirects are not followed, so give the final URL", status);

	const char *said = g_strstrip(reply->str);

	return fail(err, ERR_INTERNAL, "HTTP %ld%s%s", status, *said ? ": " : "", said);
}

static bool
post_json(const char *url, int64_t timeout, GError **err)
{
	g_autoptr(GMappedFile) body = g_mapped_file_new_from_fd(STDIN_FILENO, false, err);

	if (!body || !curl_load(err))
		return false;

	CURL *easy = curl.easy_init();
	struct curl_slist *headers = curl.slist_append(NULL, "Content-Type: application/json");

	signal(SIGPIPE, SIG_IGN);
	headers = curl.slist_append(headers, "Expect:");
	curl_set_url(easy, url);
	curl.easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
	curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)g_mapped_file_get_length(body));
	curl.easy_setopt(easy, CURLOPT_POSTFIELDS, g_mapped_file_get_contents(body));
	curl.easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)timeout);

	bool delivered = perform(easy, err);

	curl.easy_cleanup(easy);
	curl.slist_free_all(headers);
	curl.global_cleanup();
	return delivered;
}

static bool
deliver(char **args, GError **err)
{
	g_autofree char *target = g_strdup(g_getenv(COURIER_TARGET));
	int64_t timeout = g_ascii_strtoll(args[0], NULL, 10);

	g_unsetenv(COURIER_TARGET);
	alarm((unsigned)(timeout / SECOND) + LAST_RESORT_AFTER);
	(void)!chdir(g_get_home_dir());
	if (g_str_equal(args[1], "mail"))
		return send_mail(args + 2, timeout, err);
	if (target && g_str_equal(args[1], "url"))
		return post_json(target, timeout, err);
	if (target && g_str_equal(args[1], "command"))
		return run_program(
		    "the command", (char *[]){ "/bin/sh", "-c", target, NULL }, timeout, err);
	return fail(err, ERR_INVALID, COURIER_OPTION " is for the supervisor's use");
}

int
courier_main(char **args)
{
	g_autoptr(GError) err = NULL;

	if (deliver(args, &err))
		return EXIT_SUCCESS;

	g_autofree char *line = text_escape(err->message);

	puts(line);
	return EXIT_FAILURE;
}
