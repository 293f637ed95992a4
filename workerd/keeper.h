/* The keeper process, which runs commands for a worker.  keeper.c describes its design. */
#pragma once

/* The descriptors that a keeper is started with. */
enum {
	KEEPER_CHANNEL_FD = 3, /* a socket to its worker */
	KEEPER_LEASE_FD	       /* the shared page of lease.h */
};

/* dir is the supervisor's directory.  Returns the keeper's exit status. */
int keeper_main(const char *dir);
