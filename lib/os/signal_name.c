#include "lib/os/signal_name.h"

#include <signal.h>
#include <string.h>

#include "lib/base/error.h"

int
signal_by_name(const char *name, GError **err)
{
	const char *bare = g_ascii_strncasecmp(name, "SIG", 3) == 0 ? name + 3 : name;
	guint64 number;

	if (g_ascii_string_to_unsigned(name, 10, 1, NSIG - 1, &number, NULL))
		return (int)number;
	for (int sig = 1; sig < NSIG; sig++)
		if (sigabbrev_np(sig) && g_ascii_strcasecmp(bare, sigabbrev_np(sig)) == 0)
			return sig;
	fail(err, ERR_INVALID, "\"%.40s\" is not a signal; write it as TERM, HUP or USR1", name);
	return 0;
}
