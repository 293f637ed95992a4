#include "supervisord/base/state.h"
#include "lib/base/error.h"

struct supervisor supervisor = { .pid_fd = -1 };

bool
supervisor_is_serving(GError **err)
{
	if (supervisor.phase == PHASE_SERVING)
		return true;
	return fail(err, ERR_WRONG_STATE, "the supervisor is %s; try again when it has finished",
	    supervisor.phase == PHASE_RESTARTING ? "restarting" : "stopping");
}
