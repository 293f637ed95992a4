/* Writing a mail for sendmail(8), so that users' text cannot add a header or a recipient. */
#pragma once

#include <glib.h>

#define MAIL_ADDRESSES_MAX 900 /* bytes, so that they fit into one header line */

/* RFC 5322's characters for an address without quotes, less those that aliases(5) acts on. */
#define MAIL_ADDRESS_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "#%&'*+-.=?@^_~"

/* Returns its path, or NULL if this machine has none. */
char *mail_find_sendmail(void);

/*
 * Splits a list of addresses at commas and blanks.  Returns NULL if there is none, or if sendmail
 * could take one for an option, a program or a file.
 */
char **mail_addresses(const char *text, GError **err);

/* Returns headers and body, as "sendmail -i" reads them.  The body must be UTF-8. */
char *mail_compose(char **addresses, const char *subject, const char *body);
