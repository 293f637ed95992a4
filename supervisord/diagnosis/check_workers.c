/* doctor's check of the hosts and their workers. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/diagnosis/explain.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/worker_info.h"

/* Notes what is wrong with a host, and adds its workers that take jobs to the counts. */
static void
check_host(const struct snapshot *s, struct check *c, const struct host *host, int64_t *workers,
    int64_t *slots)
{
	const char *name = printable(s->db, host->name);

	if (host->pid == 0) /* it was stopped, and said so */
		return;
	if (!host->alive)
		check_add(c, STATUS_WARN,
		    "host %s is absent, last heard %s ago; if it should be up, run there: "
		    "droverctl start",
		    name, duration_text(s->db->now - host->heartbeat_at).s);
	for (guint i = 0; i < host->workers->len; i++) {
		const struct worker_info *worker = host->workers->pdata[i];

		if (worker->planned) {
			check_add(c, STATUS_WARN,
			    "pool %s on %s has no worker up; to see why, run there: %s status",
			    printable(s->db, worker->pool), name,
			    host->is_local ? s->ctl : "droverctl");
		} else if (!worker->draining) {
			*workers += 1;
			*slots += worker->slots;
		}
	}
}

void
check_workers(struct check *c, const struct snapshot *s)
{
	int64_t workers = 0, slots = 0;

	FOR_EACH_HOST (host, s->roster)
		check_host(s, c, host, &workers, &slots);
	if (workers == 0 && !c->lines) {
		g_autoptr(local_host_t) local = local_host_ref();
		g_autofree char *dir = text_shell_word(local->dir);

		check_add(c, STATUS_WARN,
		    "no worker is taking jobs; to run one: drover-workerd --dir %s", dir);
	}
	if (!c->lines)
		check_add(c, STATUS_OK, "%" PRId64 " worker%s with %" PRId64 " slot%s", workers,
		    plural(workers), slots, plural(slots));
}
