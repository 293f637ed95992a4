/*
 * The start of drover-supervisord.  It resets what it inherited, loads the settings, locks its
 * directory and calls supervisor_run().
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/os/pidfile.h"
#include "lib/os/proc.h"
#include "lib/os/spawn.h"
#include "proto/files/dir.h"
#include "proto/settings.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/control/handover.h"
#include "supervisord/control/listener.h"
#include "supervisord/options.h"
#include "supervisord/reexec.h"
#include "supervisord/settings.h"
#include "supervisord/supervisor.h"
#include "supervisord/users.h"

#define REPORT_FD 3

/* Blocks the signals that the loop reads, and undoes whatever our parent ignored of them. */
static void
reset_signals(void)
{
	sigset_t ours;

	supervisor_signals(&ours);
	sigprocmask(SIG_SETMASK, &ours, NULL);
	for (int sig = 1; sig < NSIG; sig++)
		if (sigismember(&ours, sig))
			signal(sig, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

/*
 * Closes inherited descriptors, and opens 0, 1 and 2 if they are closed.  Otherwise the store's
 * file could get one of those numbers, and the log would be written into it.
 */
static void
reset_descriptors(bool detached)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
	if (detached && fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) == 0)
		log_report_to(REPORT_FD);
	closefrom(detached ? REPORT_FD + 1 : REPORT_FD);
}

/* The path by which we were run.  Links are not resolved, since an upgrade may move a link. */
static char *
own_path(const char *called)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const char *executed = (const char *)getauxval(AT_EXECFN);

	return g_canonicalize_filename(
	    executed && !g_str_has_prefix(executed, "/proc/") ? executed : called, NULL);
}

/* Finds a supervisor that is still running although its pid file was removed. */
static bool
socket_answers(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	bool answers = dir_connect(fd, supervisor.dir) == 0 || errno == EAGAIN;

	close(fd);
	return answers;
}

/* The directory may have been removed, and made again by another supervisor. */
static bool
pid_file_was_replaced(const char *pid_file)
{
	struct stat named, held;

	return stat(pid_file, &named) == 0 && fstat(supervisor.pid_fd, &held) == 0 &&
	    named.st_ino != held.st_ino;
}

/* Locks the pid file and binds the socket.  Returns 0, or the status to exit with. */
static int
lock_directory(const char *pid_file)
{
	g_autoptr(GError) err = NULL;

	supervisor.after_crash = access(pid_file, F_OK) == 0;
	if (!supervisor.after_crash && socket_answers())
		errno = EWOULDBLOCK;
	else if (g_mkdir_with_parents(supervisor.dir, 0700) == 0)
		supervisor.pid_fd = pidfile_take(pid_file);
	if (supervisor.pid_fd < 0 && errno == EWOULDBLOCK) {
		log_error("another supervisor holds %s; stop it, or choose another --dir",
		    supervisor.dir);
		return EXIT_HELD;
	}
	if (supervisor.pid_fd < 0) {
		log_error("cannot write %s: %s; choose a --dir that you can write to", pid_file,
		    g_strerror(errno));
		return EXIT_PID_FILE;
	}
	if (supervisor.detached)
		log_to_file(supervisor.dir);
	supervisor.socket_fd = listener_bind(supervisor.dir, current_config.names_users, &err);
	if (supervisor.socket_fd < 0) {
		log_error("%s", err->message);
		unlink(pid_file);
		return EXIT_PID_FILE;
	}
	return 0;
}

/* Without pidfds, a process that is not our child could be neither watched nor killed safely. */
static bool
check_kernel(GError **err)
{
	struct proc self;

	if (!proc_read(getpid(), &self))
		return fail(err, ERR_INVALID, "cannot read /proc/%d/stat: %s; mount /proc",
		    getpid(), g_strerror(errno));

	int fd = proc_open(self.pid, self.start);
	bool works = fd >= 0 && proc_signal(fd, 0);

	if (!works)
		fail(err, ERR_INVALID,
		    "pidfd_open or pidfd_send_signal: %s; Drover needs Linux 5.3 or later, and a "
		    "sandbox that allows these system calls",
		    g_strerror(errno));
	if (fd >= 0)
		close(fd);
	return works;
}

static int
serve_directory(void)
{
	g_autofree char *pid_file = g_build_filename(supervisor.dir, PID_FILE, NULL);
	g_autofree char *socket_file = g_build_filename(supervisor.dir, SOCKET_FILE, NULL);

	spawn_init();

	int status = supervisor.restarted ? 0 : lock_directory(pid_file);

	if (status != 0)
		return status;
	if (supervisor.restarted && supervisor.detached)
		log_to_file(supervisor.dir);
	config_log_reading(&current_config);
	/* All our paths are absolute by now, and no file system should be kept busy. */
	(void)!chdir("/");
	status = supervisor_run();
	if (status == RUN_AGAIN) {
		reexec();
		return EXIT_CRASHES;
	}
	if (!pid_file_was_replaced(pid_file)) {
		unlink(socket_file);
		unlink(pid_file);
	}
	return status;
}

static int
run(char **argv)
{
	g_autoptr(json_t) own = NULL;
	g_autoptr(GError) err = NULL;
	bool parsed = options_parse(argv + 1, &own, &supervisor.flags, &err);

	if (get_bool(own, "help")) {
		options_help();
		return 0;
	}
	if (get_bool(own, "version")) {
		puts("drover-supervisord " PACKAGE_VERSION);
		return 0;
	}
	reexec_resume();
	if (!supervisor.restarted)
		reset_descriptors(supervisor.detached = get_bool(own, "detached"));
	supervisor.program = own_path(argv[0]);
	supervisor.dir = dir_choose(get_str(own, "dir"), get_bool(own, "system"));
	if (!parsed || !check_kernel(&err) ||
	    !users_leave_root(get_str(own, "become"), get_bool(own, "check_config"), &err) ||
	    !settings_load(&current_config, supervisor.dir, supervisor.flags, &err)) {
		log_error("%s", err->message);
		return EXIT_SETTINGS;
	}

	const char *file = current_config.file;

	log_configure(current_config.debug, current_config.log_size, current_config.log_files);
	if (get_bool(own, "check_config")) {
		config_log_reading(&current_config);
		printf("the settings are good (%s)\n", file ? file : "there is no file");
		return 0;
	}
	/* DROVER_CONFIG may be relative to a directory that we are about to leave. */
	if (file && g_getenv("DROVER_CONFIG") && !get_str(supervisor.flags, "config"))
		g_setenv("DROVER_CONFIG", file, true);
	return serve_directory();
}

int
main(int argc, char **argv)
{
	reset_signals();

	int status = run(argv);

	config_clear(&current_config);
	handover_clear();
	json_decref(supervisor.flags);
	g_free(supervisor.program);
	g_free(supervisor.dir);
	return status;
}
