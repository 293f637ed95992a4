/* How the supervisor is: at a glance, and in doctor's checks. */
#pragma once

#include "supervisord/base/request.h"

method_fn control_status, control_doctor;
