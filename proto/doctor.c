#include "proto/doctor.h"

json_t *
check_new(const char *name, const char *status, const char *message)
{
	return json_pack(
	    "{ss ss so}", "name", name, "status", status, "message", value_str(message));
}
