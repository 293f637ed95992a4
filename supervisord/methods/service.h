/* The methods "service.*". */
#pragma once

#include "supervisord/base/request.h"

method_fn method_service_list, method_service_start, method_service_stop, method_service_restart;
method_fn method_service_wait, method_service_signal, method_service_logs;
