/* schedule.next: the coming times of an expression.  It needs no store. */
#include "proto/schedule.h"
#include "supervisord/methods/schedule.h"

void
method_schedule_next(struct request *req)
{
	g_autoptr(GError) err = NULL;
	json_t *times = schedule_next_times(req->args, &err);

	req->answer(req, times, err);
}
