/* The path of a --lock-path, in the one spelling that makes two jobs' locks the same. */
#pragma once

/*
 * Like realpath(3), except that a missing part is taken as it is written, because the job may be
 * about to make that directory.  Returns NULL, with errno set, on any other failure.
 */
char *lock_path_resolve(const char *path);
