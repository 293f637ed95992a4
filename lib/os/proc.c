#include "lib/os/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The columns of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_PARENT = 4,
	STAT_GROUP = 5,
	STAT_SESSION = 6,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_RSS = 24,
};

static bool
read_small_file(const char *path, char *text, size_t room)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	ssize_t len = read(fd, text, room - 1);
	int why = len < 0 ? errno : ESRCH;

	close(fd);
	text[MAX(len, 0)] = '\0';
	errno = why;
	return len > 0;
}

bool
proc_read(pid_t pid, struct proc *p)
{
	char path[32], text[1024];
	int64_t column[STAT_RSS + 1];

	snprintf(path, sizeof path, "/proc/%d/stat", pid);
	if (!read_small_file(path, text, sizeof text))
		return false;

	/* The name may hold spaces and brackets of its own. */
	char *name = strchr(text, '('), *end = strrchr(text, ')');
	if (name == NULL || end == NULL || strlen(end) < 4) {
		errno = ESRCH;
		return false;
	}
	*end = '\0';
	char state = end[2], *at = end + 3;
	for (int i = STAT_PARENT; i <= STAT_RSS; i++)
		column[i] = strtoll(at, &at, 10);

	*p = (struct proc){
		.pid = pid,
		.parent = (pid_t)column[STAT_PARENT],
		.group = (pid_t)column[STAT_GROUP],
		.session = (pid_t)column[STAT_SESSION],
		.start = column[STAT_START] * 1000 / sysconf(_SC_CLK_TCK),
		.rss = column[STAT_RSS] * sysconf(_SC_PAGESIZE),
		/* A process shows as a zombie once its first thread exits, even if others run. */
		.dead = (state == 'Z' || state == 'X') && column[STAT_THREADS] <= 1,
		.stopped = state == 'T' || state == 't',
	};
	g_strlcpy(p->name, name + 1, sizeof p->name);
	return true;
}

char *
proc_getenv(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
	g_autofree char *env = NULL;
	gsize len;

	if (!g_file_get_contents(path, &env, &len, NULL))
		return NULL;
	for (const char *at = env; at < env + len; at += strlen(at) + 1)
		if (g_str_has_prefix(at, name) && at[strlen(name)] == '=')
			return g_strdup(at + strlen(name) + 1);
	return NULL;
}

static char boot_id[40] = "unknown";

static void
read_boot_id(void)
{
	if (read_small_file("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id))
		g_strchomp(boot_id);
}

const char *
proc_boot_id(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_boot_id);
	return boot_id;
}

static char scope[64];

static void
read_scope(void)
{
	struct stat ns = { 0 };

	stat("/proc/self/ns/pid", &ns);
	snprintf(scope, sizeof scope, "%s/%ju", proc_boot_id(), (uintmax_t)ns.st_ino);
}

const char *
proc_scope(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_scope);
	return scope;
}

bool
proc_has_uid(pid_t pid, uid_t uid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", pid);
	struct stat st;

	return stat(path, &st) == 0 && st.st_uid == uid;
}

GArray *
proc_list(void)
{
	DIR *dir = opendir("/proc");

	if (dir == NULL)
		return NULL;
	GArray *all = g_array_new(false, false, sizeof(struct proc));
	for (struct dirent *entry; all != NULL && (entry = readdir(dir)) != NULL;) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct proc p;

		if (pid <= 0)
			continue;
		if (proc_read(pid, &p))
			g_array_append_val(all, p);
		else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
			g_clear_pointer(&all, g_array_unref);
	}
	closedir(dir);
	return all;
}

int
proc_open(pid_t pid, int64_t start)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct proc now;

	if (fd < 0)
		return -1;
	/* Checking after the open proves that the descriptor is not that of a later process. */
	bool found = proc_read(pid, &now);
	if (found && now.start == start)
		return fd;
	int why = found || errno == ENOENT ? ESRCH : errno;
	close(fd);
	errno = why;
	return -1;
}

bool
proc_signal(int pidfd, int sig)
{
	return syscall(SYS_pidfd_send_signal, pidfd, sig, NULL, 0) == 0;
}

bool
proc_kill(const struct proc *p, int sig)
{
	/*
	 * The pid of our own child cannot be reused until we reap it, which the first thread does.
	 */
	if (p->parent == getpid() && gettid() == p->parent)
		return kill(p->pid, sig) == 0;

	int fd = proc_open(p->pid, p->start);
	if (fd < 0)
		return false;
	bool sent = proc_signal(fd, sig);
	close(fd);
	return sent;
}
