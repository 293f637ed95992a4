#include "supervisord/config/queue.h"
#include "proto/requests.h"

const struct section_kind queue_section = {
	.word = "queue",
	.named = true,
	.tables = { queue_limit_fields },
};
