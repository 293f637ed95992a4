/* Release 0.1.0 calls this in a way that compiles only as a function; GLib 2.76 made it a macro. */
#include <glib.h>

#undef g_string_append_len
