/* droverctl: reads a command line, runs the command, and turns an error into an exit status. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/common/command_line.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/output.h"

/* Opens any of descriptors 0 to 2 that is closed.  Otherwise the socket could become stdout. */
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
report_error(const struct ctl *ctl, const GError *error)
{
	if (!ctl->json) {
		print_error(error);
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
	ctl_init(&ctl, all_commands);
	if (!command_line_parse(&ctl, argv + (argc > 0), &error) ||
	    !ctl.command->run(&ctl, &error)) {
		report_error(&ctl, error);
		if (ctl.status == 0)
			ctl.status = error_exit_status(error);
		g_error_free(error);
	}
	if (fflush(stdout) != 0 || ferror(stdout)) {
		print_note("cannot write the output: %s", g_strerror(errno));
		ctl.status = MAX(ctl.status, 1);
	}
	ctl_clear(&ctl);

	/* Die of the signal that was caught, so that a calling shell script stops too. */
	if (interrupt_signal()) {
		signal(interrupt_signal(), SIG_DFL);
		raise(interrupt_signal());
	}
	return ctl.status;
}
