#include "proto/limits.h"

#include <sys/resource.h>

#include "lib/base/clock.h"

struct tree_limits
tree_limits_of(const json_t *options)
{
	return (struct tree_limits){
		.memory = get_int(options, "total_memory", 0),
		.cpus = json_number_value(json_object_get(options, "cpus")),
		.processes = get_int(options, "max_processes", 0),
	};
}

struct process_limits
process_limits_of(const json_t *options)
{
	return (struct process_limits){
		.memory = get_int(options, "max_memory", 0),
		.cpu_seconds = (get_int(options, "max_cpu_time_ms", 0) + SECOND - 1) / SECOND,
	};
}

static void
lower_limit(int resource, rlim_t soft, rlim_t hard)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	limit.rlim_cur = MIN(limit.rlim_cur, soft);
	limit.rlim_max = MIN(limit.rlim_max, hard);
	setrlimit(resource, &limit);
}

void
process_limits_apply(const struct process_limits *limits)
{
	/* RLIMIT_AS would break Go, Java and Node, which reserve far more than they use. */
	if (limits->memory > 0)
		lower_limit(RLIMIT_DATA, limits->memory, limits->memory);
	if (limits->cpu_seconds > 0)
		lower_limit(RLIMIT_CPU, limits->cpu_seconds, limits->cpu_seconds + 1);
}
