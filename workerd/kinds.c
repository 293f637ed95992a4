#include "workerd/kinds.h"

#include "workerd/command.h"
#include "workerd/http.h"
#include "workerd/noop.h"

/* If a job suits more than one, the last one runs it. */
static const struct kind *const kinds[] = { &noop_kind, &command_kind, &http_kind };

const struct kind *
kinds_find(const struct job_run *job)
{
	for (size_t i = G_N_ELEMENTS(kinds); i-- > 0;)
		if (kinds[i]->can_run(job))
			return kinds[i];
	return NULL;
}

json_t *
kinds_to_json(void)
{
	json_t *names = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		json_array_append_new(names, value_str(kinds[i]->name));
	return names;
}

void
kinds_free(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (kinds[i]->free)
			kinds[i]->free();
}
