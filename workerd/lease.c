#include "workerd/lease.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a lock would not be shared between processes");

static int page_fd = -1;
static atomic_llong *shared_deadline;

bool
lease_create(void)
{
	page_fd = memfd_create("lease", MFD_CLOEXEC);
	return page_fd >= 0 && ftruncate(page_fd, sizeof *shared_deadline) == 0 &&
	    lease_attach(page_fd);
}

int
lease_descriptor(void)
{
	return page_fd;
}

bool
lease_attach(int fd)
{
	shared_deadline =
	    mmap(NULL, sizeof *shared_deadline, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return shared_deadline != MAP_FAILED;
}

int64_t
lease_deadline(void)
{
	return atomic_load(shared_deadline);
}

bool
lease_expired(void)
{
	return steady_now() >= lease_deadline();
}

void
lease_extend(int64_t deadline)
{
	if (deadline > lease_deadline())
		atomic_store(shared_deadline, deadline);
}
