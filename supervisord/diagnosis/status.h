/* The status and doctor methods.  Each adds the supervisor's own part to what the queue says. */
#pragma once

#include "supervisord/base/request.h"

method_fn control_status, control_doctor;
