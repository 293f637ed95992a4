/* Finds users and groups, and drops root's privileges. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * If we are root and another user owns the directory, becomes that user, with their groups, HOME,
 * USER and LOGNAME.  Call it before acting on files that the owner could have written.
 */
bool become_owner_of(const char *dir, GError **err);

struct account {
	char *name, *home;
	uid_t uid;
	gid_t gid;
};

/* Looks up NAME or NAME:GROUP, each of which may be a number.  It asks the name service. */
bool account_find(const char *text, struct account *account, GError **err);
void account_clear(struct account *account);

/* Leaves root for good, and takes the account's groups.  Returns false with errno set. */
bool account_become(const struct account *account);

/* The same for a program that goes on running: it also gets their HOME, USER and LOGNAME. */
bool become_user(const struct account *account, GError **err);

/* A group by name or number.  It asks the name service. */
bool group_find(const char *name, gid_t *gid);
