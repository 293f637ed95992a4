#include "supervisord/base/thread.h"

_Thread_local int current_thread = THREAD_LOOP;
