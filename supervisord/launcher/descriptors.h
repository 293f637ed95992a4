/*
 * What "drover-launcher --serve DIR FILE UID" is started with.  It passes them to the next release
 * at an upgrade, so the numbers cannot change.
 */
#pragma once

enum {
	LAUNCHER_LISTENING_FD = 3,
	LAUNCHER_SUPERVISOR_FD, /* a pidfd */
	LAUNCHER_SECTIONS_FD,	/* a file in memory, for sections.c; empty at first */
	LAUNCHER_FDS_END
};
