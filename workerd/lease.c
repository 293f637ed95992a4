#include "workerd/lease.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a lock would not be shared between processes");

/* Waking this much later than planned means that the process was suspended. */
#define PAUSE_MIN_MS 500

struct page {
	atomic_llong deadline;
	atomic_llong pauses; /* whether time spent suspended does not count */
};

static int page_fd = -1;
static struct page *shared;

/* Of this process. */
static struct {
	int64_t began, until; /* until is 0 while it is not watching the lease */
	int64_t deadline;     /* as it was when the wait began */
} waiting;
static int64_t paused_ms;

bool
lease_create(void)
{
	page_fd = memfd_create("lease", MFD_CLOEXEC);
	return page_fd >= 0 && ftruncate(page_fd, sizeof *shared) == 0 && lease_attach(page_fd);
}

int
lease_descriptor(void)
{
	return page_fd;
}

bool
lease_attach(int fd)
{
	shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return shared != MAP_FAILED;
}

/* Each process extends the deadline that it saw before the pause, so the pause counts once. */
static void
notice_pause(void)
{
	int64_t now = steady_now();

	if (waiting.until == 0 || now - waiting.until < PAUSE_MIN_MS || !shared->pauses)
		return;
	lease_extend(waiting.deadline + now - waiting.began);
	paused_ms += now - waiting.until;
	waiting.until = 0;
}

void
lease_expect_wakeup(int64_t at)
{
	int64_t deadline = lease_deadline();

	waiting.began = steady_now();
	waiting.until = at;
	waiting.deadline = deadline;
}

int64_t
lease_paused_ms(void)
{
	notice_pause();
	return paused_ms;
}

void
lease_set_pauses(bool pauses)
{
	shared->pauses = pauses;
}

int64_t
lease_deadline(void)
{
	notice_pause();
	return shared->deadline;
}

bool
lease_expired(void)
{
	int64_t now = steady_now();

	return now >= lease_deadline();
}

void
lease_extend(int64_t deadline)
{
	long long old = shared->deadline;

	while (deadline > old && !atomic_compare_exchange_weak(&shared->deadline, &old, deadline))
		continue;
}
