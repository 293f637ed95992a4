/* The roles of tokens, and the keys of the requests about them. */
#pragma once

#include "proto/field.h"

#define GATEWAY_SERVICE "drover-gateway"
#define TOKEN_NAME_MAX 64

enum role {
	ROLE_READ,
	ROLE_SUBMIT,
	ROLE_WORK,
	ROLE_OPERATE,
};

extern const char *const role_names[];
extern const struct field token_name_fields[];
extern const struct field token_create_fields[];
extern const struct field auth_fields[];
extern const struct field hook_fields[];
extern const struct field web_fields[];
extern const struct field session_fields[];
