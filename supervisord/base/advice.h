/* For messages that end in a command to paste. */
#pragma once

/* "droverctl", with what it needs to reach this supervisor.  For any thread. */
const char *advice_ctl(void);
