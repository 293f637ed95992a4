/*
 * The path of a --lock-path, in the one spelling that makes two jobs' locks the same.  Looking it
 * up can hang, so that is done on another thread.
 */
#pragma once

#include "supervisord/base/request.h"

/*
 * For the loop.  Looks up the lock's path of the job that the request describes, if it has one, and
 * then calls the method, in which lock_path_resolve() has its answer at once.  Requests of one
 * client that come this way keep their order.
 */
void lock_path_prepare(struct request *req, method_fn *method);

/*
 * Like realpath(3), except that a missing part is taken as it is written, because the job may be
 * about to make that directory.  Any thread may call it, and it waits only for a moment.
 */
char *lock_path_resolve(const char *path, GError **err);

/*
 * Whether the error only means that the answer is not there yet, so that it is worth asking again.
 */
bool lock_path_is_pending(const GError *err);
