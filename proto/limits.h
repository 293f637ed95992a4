/* The limits of a job or a service, as its options give them. */
#pragma once

#include "lib/base/value.h"
#include "lib/os/cgroup.h"

struct tree_limits tree_limits_of(const json_t *options);

/* These hold for each process by itself.  0 is no limit. */
struct process_limits {
	int64_t memory, cpu_seconds;
};

struct process_limits process_limits_of(const json_t *options);

/* Applies them to the caller, which may be the child of a vfork. */
void process_limits_apply(const struct process_limits *limits);
