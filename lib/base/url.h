/* Reading URLs, and showing them without their secrets.  The caller frees each result. */
#pragma once

/* What is shown in place of a secret. */
#define REDACTED "***"

/* Returns the host, without the brackets of an IPv6 address, or NULL if the URL does not parse. */
char *url_host(const char *url);

/* Hides the user, the password and the query.  A URL that does not parse is hidden whole. */
char *url_redact(const char *url);

/* Hides only the passwords in a libpq connection string, which need not be a valid URL. */
char *url_redact_password(const char *url);
