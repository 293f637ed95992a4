/* doctor's checks of this process: its pools, its audit log, and what it keeps failing to do. */
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "proto/launch.h"
#include "supervisord/base/progress.h"
#include "supervisord/base/state.h"
#include "supervisord/config/config.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/pool/report.h"

void
check_supervisor(struct check *c)
{
	g_autoptr(GArray) workers = pools_report_workers();
	g_autofree char *path = g_build_filename(supervisor.dir, LOG_FILE, NULL);
	g_autofree char *log = text_shell_word(path);
	bool stopping = supervisor.phase == PHASE_STOPPING;

	check_add(c, stopping ? STATUS_WARN : STATUS_OK, "pid %d, up for %s%s", getpid(),
	    duration_text((wall_now() - supervisor.started_at) / SECOND * SECOND).s,
	    stopping ? ", and stopping" : "");
	if (current_config.names_users && !launcher_is_running(supervisor.dir))
		check_add(c, STATUS_FAIL,
		    "the launcher is gone, so nothing that has a user can start; stop Drover, and "
		    "start it as root (with systemd: systemctl restart drover)");
	for (guint i = 0; i < workers->len; i++) {
		const struct worker_report *w = &g_array_index(workers, struct worker_report, i);

		if (w->crashes >= 2)
			check_add(c, STATUS_WARN,
			    "a worker of pool %s has crashed %d times in a row (%s)%s%s", w->pool,
			    w->crashes, w->last_error,
			    supervisor.detached ? "; see why: tail " : "",
			    supervisor.detached ? log : "");
	}
}

void
check_audit(struct check *c)
{
	const char *error = audit_error();
	g_autofree char *dir = text_shell_word(supervisor.dir);

	if (audit_lost() == 0 && supervisor.after_crash)
		check_add(c, STATUS_OK,
		    "every line since this start is written; the last supervisor did not stop "
		    "cleanly, so lines for its last changes may be missing");
	else if (audit_lost() == 0)
		check_add(c, STATUS_OK, "no line has been lost%s",
		    supervisor.restarted ? " since the restart" : " since this start");
	else if (error)
		check_add(c, STATUS_FAIL,
		    "%s; %" PRId64 " lines lost so far; check space and rights: "
		    "df -h %s; ls -ld %s/audit",
		    error, audit_lost(), dir, dir);
	else
		check_add(c, STATUS_WARN,
		    "%" PRId64 " lines were lost, and writing works again; see when: "
		    "droverctl --dir %s audit --event audit_gap",
		    audit_lost(), dir);
}

void
check_progress(struct check *c)
{
	g_autoptr(GArray) stuck = progress_stuck();

	c->has_stuck_work = stuck->len > 0;
	for (guint i = 0; i < MIN(stuck->len, FINDINGS_MAX); i++)
		check_add(c, STATUS_FAIL, "%s", g_array_index(stuck, struct stuck, i).sentence);
}
