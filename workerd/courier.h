/* The courier: see proto/courier.h. */
#pragma once

/* args are the words after COURIER_OPTION.  Returns the exit status. */
int courier_main(char **args);
