#include "supervisord/pool/log_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/os/spawn.h"
#include "proto/files/dir.h"
#include "proto/files/log_file.h"
#include "supervisord/base/environment.h"
#include "supervisord/base/state.h"
#include "supervisord/config/config.h"
#include "supervisord/pool/process.h"

int
log_writer_start(GError **err)
{
	g_autofree char *folder = dir_of_programs();
	g_autofree char *program = g_build_filename(folder, "drover-serviced", NULL);
	g_autofree char *path = g_build_filename(supervisor.dir, LOG_FILE, NULL);
	g_autofree char *size = g_strdup_printf("%" PRId64, current_config.log_size);
	g_autofree char *files = g_strdup_printf("%d", current_config.log_files);
	g_auto(GStrv) env =
	    g_environ_setenv(environment_for_children(), WORKER_MARKER, LOG_WRITER_MARKER, true);
	char *argv[] = { program, LOG_WRITER_OPTION, path, size, files, NULL };
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0) {
		fail(err, ERR_INTERNAL, "cannot make a pipe for its output: %s", g_strerror(errno));
		return -1;
	}

	pid_t pid = spawn(&(struct spawn){ argv, env, .input = ends[0] }, err);

	close(ends[0]);
	if (pid >= 0)
		return ends[1];
	close(ends[1]);
	return -1;
}
