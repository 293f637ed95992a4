/* droverctl: reads a command line, runs the command, and turns an error into an exit status. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "ctl/base/ctl.h"
#include "ctl/base/interrupt.h"
#include "ctl/ui/output.h"

/* Otherwise the socket could become descriptor 1, and be printed to. */
static void
fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static void
report(const struct ctl *ctl, const GError *error)
{
	if (!ctl->json) {
		note("%s", error->message);
		return;
	}

	g_autoptr(json_t) value = json_pack("{so}", "error", error_to_json(error));
	print_json(value);
}

int
main(int argc, char **argv)
{
	GError *error = NULL;
	struct ctl ctl;

	fill_standard_descriptors();
	ctl_init(&ctl);
	if (!ctl_parse(&ctl, argv + (argc > 0), &error) || !ctl.command->run(&ctl, &error)) {
		report(&ctl, error);
		if (ctl.status == 0)
			ctl.status = error_exit_status(error);
		g_error_free(error);
	}
	if (fflush(stdout) != 0 || ferror(stdout)) {
		note("cannot write the output: %s", g_strerror(errno));
		ctl.status = MAX(ctl.status, 1);
	}
	ctl_clear(&ctl);

	/* Dying of the signal tells a calling shell to stop too. */
	if (interrupted()) {
		signal(interrupted(), SIG_DFL);
		raise(interrupted());
	}
	return ctl.status;
}
