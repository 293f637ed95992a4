/* The methods "delete" and "prune". */
#include "supervisord/dispatch/prune.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/methods/methods.h"

void
method_delete(struct request *req)
{
	g_autoptr(GError) err = NULL;
	GArray *ids;

	if (filter_ids(req->args, &ids, &err))
		prune_ids(req, ids);
	else
		req->answer(req, NULL, err);
}

void
method_prune(struct request *req)
{
	prune_older_than(
	    req, get_int(req->args, "older_than_ms", 0), get_bool(req->args, "dry_run"));
}
