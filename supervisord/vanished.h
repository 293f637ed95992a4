/* Makes the directory's files again if they are deleted, as by a cleaner of old files. */
#pragma once

void vanished_files_watch(void);
void vanished_files_unwatch(void);
