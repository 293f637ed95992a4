#include "supervisord/base/advice.h"

#include <pthread.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "supervisord/base/state.h"

static const char *ctl;

/* The directory is chosen before any thread starts, and never changes. */
static void
choose_ctl(void)
{
	g_autofree char *word = text_shell_word(supervisor.dir);
	g_autofree char *usual = g_getenv("DROVER_DIR") ? NULL : dir_choose(NULL, false);

	if (g_str_equal(supervisor.dir, SYSTEM_DIR))
		ctl = geteuid() == 0 ? "droverctl" : "droverctl --system";
	else if (g_strcmp0(supervisor.dir, usual) == 0)
		ctl = "droverctl";
	else
		ctl = g_strconcat("droverctl --dir ", word, NULL);
}

const char *
advice_ctl(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_ctl);
	return ctl;
}
