#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/os/proctree.h"
#include "tests/unit/unit.h"

/* A child with a child in a session of its own.  Both exist by the time it returns. */
static pid_t
start_family(void)
{
	int ready[2];
	char byte;

	ck_assert(pipe(ready) == 0);

	pid_t pid = fork();

	ck_assert(pid >= 0);
	if (pid == 0) {
		if (fork() == 0)
			setsid();
		close(ready[1]);
		sleep(60);
		_exit(0);
	}
	close(ready[1]);
	ck_assert(read(ready[0], &byte, 1) == 0);
	close(ready[0]);
	return pid;
}

static guint
count_descendants(void)
{
	g_autoptr(GArray) tree = proctree_list(NULL, NULL);

	return tree->len;
}

static bool
is_chosen(const struct proc *child, void *pid)
{
	return child->pid == *(pid_t *)pid;
}

START_TEST(a_name_cannot_shift_the_columns)
{
	struct proc p;

	prctl(PR_SET_NAME, "a) Z 1 (b\n");
	ck_assert(proc_read(getpid(), &p));
	ck_assert_str_eq(p.name, "a) Z 1 (b\n");
	ck_assert(p.parent == getppid() && p.group == getpgrp() && p.session == getsid(0));
	ck_assert(!p.dead && p.rss > 0 && p.start > 0);
}
END_TEST

START_TEST(a_pid_with_another_start_is_not_opened)
{
	struct proc p;

	ck_assert(proc_read(getpid(), &p));
	ck_assert(proc_open(p.pid, p.start - 10) < 0 && errno == ESRCH);

	int fd = proc_open(p.pid, p.start);

	ck_assert(proc_signal(fd, 0));
	close(fd);
}
END_TEST

START_TEST(a_sweep_spares_whole_families)
{
	ck_assert(proctree_contain());
	start_family();

	pid_t spared = start_family();

	ck_assert_uint_eq(count_descendants(), 4);
	while (!proctree_kill_descendants(is_chosen, &spared))
		ck_assert_int_ne(wait(NULL), spared);
	ck_assert_uint_eq(count_descendants(), 2);
	proctree_kill_and_reap();
	ck_assert_uint_eq(count_descendants(), 0);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_test(tc, a_name_cannot_shift_the_columns);
	tcase_add_test(tc, a_pid_with_another_start_is_not_opened);
	tcase_add_test(tc, a_sweep_spares_whole_families);
}
