/* Chooses Drover's directory, and names the files in it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SYSTEM_DIR "/var/lib/drover"
#define SOCKET_FILE "drover.sock"
#define PID_FILE "drover.pid"
#define LOG_FILE "drover.log"
#define OUTPUT_ASIDE_PREFIX "output." /* of folders with the output of another store */

#define JOBS_PER_FOLDER 1000 /* of output, so that no folder grows without bound */

/* Returns the absolute path of the directory to use, given --dir (or NULL) and --system. */
char *dir_choose(const char *flag, bool system);

/* connect(2) or bind(2) to the directory's socket, however long its path. */
int dir_connect(int fd, const char *dir);
int dir_bind(int fd, const char *dir);

/* One word that is the same for every spelling of the path, and differs for a copy. */
struct dir_identity {
	char s[36];
};

struct dir_identity dir_identity(const char *dir);

/* Returns the path of an attempt's "stdout" or "stderr".  Its folder may not exist yet. */
char *dir_output_path(const char *dir, int64_t job, int64_t attempt, const char *stream);

/* Returns the folder of the running program, where Drover's other programs are expected too. */
char *dir_of_programs(void);
