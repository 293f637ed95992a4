/* Drover's directory, and what lies where in it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SYSTEM_DIR "/var/lib/drover"
#define SOCKET_FILE "drover.sock"
#define PID_FILE "drover.pid"
#define LOG_FILE "drover.log"

/* The directory to use, made absolute, given --dir (or NULL) and --system. */
char *dir_choose(const char *flag, bool system);

/* connect(2) or bind(2) to the directory's socket, however long its path. */
int dir_connect(int fd, const char *dir);
int dir_bind(int fd, const char *dir);

/* Where an attempt's "stdout" or "stderr" is kept.  Whoever writes it makes the parents. */
char *dir_output_path(const char *dir, int64_t job, int64_t attempt, const char *stream);

/* Where the running program lies, and the other two beside it. */
char *dir_of_programs(void);
