#include "lib/os/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/error.h"

#define MOUNT "/sys/fs/cgroup"
#define MAIN "main"
#define TREE_PREFIX "tree-"
#define DELEGATE_ATTRIBUTE "user.delegate"
#define LIMITS_ATTRIBUTE "user.drover.limits"
#define CPU_PERIOD_US 100000
#define CPU_QUOTA_MIN_US 1000 /* the kernel takes no less */
#define MOVE_ROUNDS 10

#define HOW_TO_DELEGATE \
	"run Drover in a systemd unit with Delegate=yes (with the package: systemctl restart " \
	"drover), or start it with " \
	"\"systemd-run --user --scope -p Delegate=yes droverctl start\""

struct cgroup {
	char *path;
	int procs_fd;
};

bool
tree_limits_are_set(const struct tree_limits *limits)
{
	return limits->memory > 0 || limits->cpus > 0 || limits->processes > 0;
}

static char *
read_file(const char *dir, const char *name)
{
	g_autofree char *path = g_build_filename(dir, name, NULL);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

static int
open_file(const char *dir, const char *name)
{
	g_autofree char *path = g_build_filename(dir, name, NULL);

	return open(path, O_WRONLY | O_CLOEXEC);
}

G_GNUC_PRINTF(3, 4)
static bool
write_file(const char *dir, const char *name, const char *fmt, ...)
{
	int fd = open_file(dir, name);
	va_list ap;

	if (fd < 0)
		return false;
	va_start(ap, fmt);
	bool written = vdprintf(fd, fmt, ap) > 0;
	va_end(ap);
	close(fd);
	return written;
}

/* The number after a key in a file such as cpu.stat, or the file's only number if key is "". */
static int64_t
read_number(const char *dir, const char *name, const char *key)
{
	g_autofree char *text = read_file(dir, name);
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, key))
			return strtoll(*line + strlen(key), NULL, 10);
	return 0;
}

/* NULL unless cgroup v2 is the only version in use; otherwise it has no controllers. */
static char *
own_cgroup(void)
{
	g_autofree char *text = read_file("/proc/self", "cgroup");
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, "0::/") &&
		    access(MOUNT "/cgroup.controllers", F_OK) == 0)
			return g_strconcat(MOUNT, *line + strlen("0::"), NULL);
	return NULL;
}

static bool
was_delegated(const char *path)
{
	char value;

	return getxattr(path, DELEGATE_ATTRIBUTE, &value, 1) == 1 && value == '1';
}

/* The delegated cgroup, if we are in its main/. */
static char *
find_top(void)
{
	g_autofree char *own = own_cgroup();
	g_autofree char *top =
	    own && g_str_has_suffix(own, "/" MAIN) ? g_path_get_dirname(own) : NULL;

	return top && was_delegated(top) ? g_steal_pointer(&top) : NULL;
}

/* One at a time, because a cgroup may have been given only some. */
static void
enable_controllers(const char *top)
{
	static const char *const names[] = { "memory", "cpu", "pids" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		write_file(top, "cgroup.subtree_control", "+%s", names[i]);
}

/* Returns the controller that would not take its limit, or NULL. */
static const char *
write_limits(const char *path, const struct tree_limits *limits)
{
	int64_t quota = MAX((int64_t)(limits->cpus * CPU_PERIOD_US), CPU_QUOTA_MIN_US);

	if (limits->memory > 0) {
		if (!write_file(path, "memory.max", "%" PRId64, limits->memory) ||
		    !write_file(path, "memory.oom.group", "1"))
			return "memory";
		/* The file is missing if the kernel has no swap. */
		write_file(path, "memory.swap.max", "0");
	}
	if (limits->cpus > 0 &&
	    !write_file(path, "cpu.max", "%" PRId64 " %d", quota, CPU_PERIOD_US))
		return "cpu";
	if (limits->processes > 0 && !write_file(path, "pids.max", "%" PRId64, limits->processes))
		return "pids";
	return NULL;
}

static void
kill_and_remove(const char *path)
{
	if (rmdir(path) < 0 && errno == EBUSY)
		write_file(path, "cgroup.kill", "1");
}

static void
each_tree(void (*visit)(const char *top, const char *path, pid_t owner))
{
	g_autofree char *top = find_top();
	g_autoptr(GDir) entries = top ? g_dir_open(top, 0, NULL) : NULL;

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(top, name, NULL);

		if (g_str_has_prefix(name, TREE_PREFIX))
			visit(top, path, (pid_t)strtol(name + strlen(TREE_PREFIX), NULL, 10));
	}
}

static void
remove_if_abandoned(const char *top, const char *path, pid_t owner)
{
	struct proc p;

	if (proc_read(owner, &p) ? p.dead : errno == ENOENT || errno == ESRCH)
		kill_and_remove(path);
}

void
cgroup_remove_abandoned(void)
{
	each_tree(remove_if_abandoned);
}

/*
 * systemd cannot start a process in a cgroup whose controllers are on, so drover.service turns them
 * off after a crash.  That erases the limits, but not the attribute.
 */
static void
restore_limits(const char *top, const char *path, pid_t owner)
{
	struct tree_limits limits;

	if (getxattr(path, LIMITS_ATTRIBUTE, &limits, sizeof limits) != sizeof limits)
		return;
	enable_controllers(top);
	write_limits(path, &limits);
}

/* Our parent counts, since it may be the command that is waiting for us to start. */
static bool
is_ours(pid_t pid)
{
	struct proc p = { .parent = pid };

	while (p.parent > 0 && p.parent != getpid())
		if (!proc_read(p.parent, &p))
			return true;
	return p.parent == getpid() || pid == getppid();
}

/* The pids in a cgroup, or NULL if there is a stranger among them. */
static char **
list_if_all_ours(const char *path)
{
	g_autofree char *text = read_file(path, "cgroup.procs");
	g_auto(GStrv) pids = g_strsplit(text ? g_strstrip(text) : "", "\n", -1);

	for (char **pid = pids; *pid; pid++)
		if (!is_ours((pid_t)strtol(*pid, NULL, 10)))
			return NULL;
	return g_steal_pointer(&pids);
}

/* Returns whether it moved any. */
static bool
move_to_main(const char *top)
{
	g_auto(GStrv) pids = list_if_all_ours(top);
	g_autofree char *leaf = g_build_filename(top, MAIN, NULL);
	bool moved = false;

	if (!pids)
		return false;
	mkdir(leaf, 0755);
	for (char **pid = pids; *pid; pid++)
		moved |= write_file(leaf, "cgroup.procs", "%s", *pid);
	return moved;
}

/* A user's own systemd does not set the attribute, so we ask it, and set that in its place. */
static void
ask_systemd_of_user(const char *own)
{
	if (!strstr(own, "/user@") || g_str_has_suffix(own, "/" MAIN))
		return;

	g_auto(GStrv) pids = list_if_all_ours(own);
	g_autofree char *unit = g_path_get_basename(own), *said = NULL;
	char *argv[] = { "systemctl", "--user", "show", "--property=Delegate", "--", unit, NULL };

	if (pids &&
	    g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
		NULL, &said, NULL, NULL, NULL) &&
	    g_str_equal(said, "Delegate=yes\n"))
		setxattr(own, DELEGATE_ATTRIBUTE, "1", 1, 0);
}

void
cgroup_adopt(void)
{
	g_autofree char *own = own_cgroup();

	if (own)
		ask_systemd_of_user(own);
	/* After an upgrade in place there are jobs to move, and they may fork meanwhile. */
	for (int i = 0; i < MOVE_ROUNDS && own && was_delegated(own) && move_to_main(own); i++)
		continue;
	cgroup_remove_abandoned();
	each_tree(restore_limits);
}

static bool
make_tree(struct cgroup *group, const struct tree_limits *limits, GError **err)
{
	rmdir(group->path);
	if (mkdir(group->path, 0755) < 0 ||
	    (group->procs_fd = open_file(group->path, "cgroup.procs")) < 0)
		return fail(err, ERR_INTERNAL, "cannot make the cgroup %s: %s", group->path,
		    g_strerror(errno));
	setxattr(group->path, LIMITS_ATTRIBUTE, limits, sizeof *limits, 0);

	const char *missing = write_limits(group->path, limits);

	return !missing ||
	    fail(err, ERR_INVALID, "the %s controller is not delegated to %s; " HOW_TO_DELEGATE,
		missing, group->path);
}

struct cgroup *
cgroup_new(const struct tree_limits *limits, GError **err)
{
	g_autofree char *top = find_top();

	if (!top) {
		fail(err, ERR_INVALID,
		    "limits on a whole process tree need a delegated cgroup (v2), and there is "
		    "none; " HOW_TO_DELEGATE);
		return NULL;
	}

	struct cgroup *group = g_new(struct cgroup, 1);

	*group = (struct cgroup){ g_strdup_printf("%s/" TREE_PREFIX "%d", top, getpid()), -1 };
	enable_controllers(top);
	if (!make_tree(group, limits, err))
		g_clear_pointer(&group, cgroup_free);
	return group;
}

bool
cgroup_add(const struct cgroup *group, pid_t pid)
{
	char text[16];

	return write(group->procs_fd, text, snprintf(text, sizeof text, "%d", pid)) > 0;
}

struct cgroup_report
cgroup_read(const struct cgroup *group, struct usage *usage)
{
	int64_t cpu_ms = read_number(group->path, "cpu.stat", "usage_usec ") / 1000;
	int64_t peak = read_number(group->path, "memory.peak", "");

	usage->cpu_ms = MAX(usage->cpu_ms, cpu_ms);
	usage->peak_memory = MAX(usage->peak_memory, peak);
	return (struct cgroup_report){
		/* A kill alone may be the whole machine's lack of memory. */
		.out_of_memory = read_number(group->path, "memory.events", "oom ") > 0 &&
		    read_number(group->path, "memory.events", "oom_kill ") > 0,
		.out_of_processes = read_number(group->path, "pids.events", "max ") > 0,
	};
}

void
cgroup_free(struct cgroup *group)
{
	if (!group)
		return;
	if (group->procs_fd >= 0)
		close(group->procs_fd);
	kill_and_remove(group->path);
	g_free(group->path);
	g_free(group);
}

/* Moving a process takes rights over the cgroups alone, and so does cgroup.kill. */
bool
cgroup_kill_process(const struct proc *p)
{
	g_autofree char *top = find_top();
	g_autofree char *path = top ? g_build_filename(top, "kill", NULL) : NULL;
	struct proc now;

	return path && (mkdir(path, 0755) == 0 || errno == EEXIST) && proc_read(p->pid, &now) &&
	    now.start == p->start && write_file(path, "cgroup.procs", "%d", p->pid) &&
	    write_file(path, "cgroup.kill", "1");
}
