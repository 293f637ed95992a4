#include "lib/os/fd_limit.h"

static struct rlimit original;

rlim_t
fd_limit_raise(void)
{
	getrlimit(RLIMIT_NOFILE, &original);

	struct rlimit raised = { original.rlim_max, original.rlim_max };

	return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : original.rlim_cur;
}

const struct rlimit *
fd_limit_original(void)
{
	return &original;
}
