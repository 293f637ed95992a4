/* The methods named schedule.*, which are in the files schedule_*.c. */
#pragma once

#include "supervisord/base/request.h"

method_fn method_schedule_set, method_schedule_import, method_schedule_remove;
method_fn method_schedule_pause, method_schedule_resume, method_schedule_run;
method_fn method_schedule_get, method_schedule_list, method_schedule_runs, method_schedule_next;
