/* How pool/ reports on worker processes to dispatch/, which is above it. */
#pragma once

struct process;

/* None of these is called from inside one of the functions of pool.h. */
struct pool_hooks {
	void (*drain)(struct process *p); /* give it no more jobs, and tell it to finish */
	void (*silent)(
	    struct process *p); /* its heartbeats have stopped, and it is not ours to kill */
	void (*gone)(struct process *p); /* it and its orphans are dead; drop the pointer */
	void (*changed)(void); /* pool_missing(), pool_planned() or pool_crashing() may differ */
	int (*running_jobs)(const struct process *p);
};

void pool_set_hooks(const struct pool_hooks *given);

/* The rest is for pool/ itself.  The members are NULL until the queue has started. */
extern struct pool_hooks pool_hooks;

/* Calls the changed hook later in this turn of the loop. */
void hooks_changed_soon(void);
void hooks_free(void);
