#include <glib.h>
#include <poll.h>
#include <signal.h>

#include "ctl/common/interrupt.h"

static volatile sig_atomic_t caught, pending;

static void
on_signal(int signal)
{
	caught = signal;
	pending = signal;
}

void
interrupt_catch(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = on_signal,
		.sa_flags = SA_RESETHAND | SA_RESTART };
	struct sigaction before;

	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
		/* Under nohup, or in a script's background, it stays ignored. */
		if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
	}
}

int
interrupt_signal(void)
{
	return caught;
}

void
interrupt_acknowledge(void)
{
	pending = 0;
}

int
interrupt_pending(void)
{
	return pending;
}

void
sleep_unless_interrupted(int64_t ms)
{
	if (!pending)
		poll(NULL, 0, (int)CLAMP(ms, 0, G_MAXINT));
}
