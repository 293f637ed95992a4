/*
 * Reading the values of one section of a supervisord.conf.  The first error is kept, and a value
 * that cannot be read is given as its default, so there is no need to check each call.
 */
#pragma once

#include "ctl/import/python_ini.h"
#include "lib/base/value.h"

/* What all the sections share. */
struct import {
	json_t *warnings; /* a set, as the keys of a map */
	GError *error;
	GStringChunk *strings; /* owns the text that is returned here */
};

struct import_section {
	struct import *import;
	const struct pyini_section *ini; /* NULL if the file has none */
	json_t *names;			 /* as in struct expansions */
	bool many;
};

/* These put the place of the key, or of the section if it lacks that key, before the message. */
void import_warn(const struct import_section *s, const char *key, const char *fmt, ...)
    G_GNUC_PRINTF(3, 4);
void import_fail(const struct import_section *s, const char *key, const char *fmt, ...)
    G_GNUC_PRINTF(3, 4);

/* Expands a text that belongs to this key.  Returns NULL for NULL, or after an error. */
const char *import_expand(const struct import_section *s, const char *key, const char *text);

const char *import_text(const struct import_section *s, const char *key, const char *preset);
bool import_bool(const struct import_section *s, const char *key, bool preset);
int64_t import_int(const struct import_section *s, const char *key, int64_t preset);
int64_t import_size(const struct import_section *s, const char *key, int64_t preset);

/* Adds the variables in this value of "environment" to vars, and to the names as ENV_NAME. */
void import_environment(const struct import_section *s, const char *text, json_t *vars);

/* Warns of each key that nothing has asked for. */
void import_warn_of_unused(const struct import_section *s);
