#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "supervisord/control/identity.h"

/* By uid.  A lookup may cross the network, so each user costs one in the supervisor's life. */
static GHashTable *names;

static const char *
user_name(uid_t uid)
{
	struct passwd entry, *found = NULL;
	char buf[16384];

	if (!names)
		names = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(uid));

	if (!name) {
		getpwuid_r(uid, &entry, buf, sizeof buf, &found);
		name = found ? g_strdup(found->pw_name) : g_strdup_printf("%u", uid);
		g_hash_table_insert(names, GUINT_TO_POINTER(uid), name);
	}
	return name;
}

static int64_t
login_uid(pid_t pid)
{
	char path[40], text[16] = "";

	g_snprintf(path, sizeof path, "/proc/%d/loginuid", pid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -1;

	int64_t uid = read(fd, text, sizeof text - 1) > 0 ? strtoll(text, NULL, 10) : -1;

	close(fd);
	return uid == (uid_t)-1 ? -1 : uid;
}

void
identify_peer(int fd, struct peer *peer)
{
	struct ucred who = { .uid = (uid_t)-1 };
	socklen_t len = sizeof who;

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &len);
	peer->uid = who.uid;
	peer->pid = who.pid;
	peer->login_uid = login_uid(who.pid);
	peer->user = g_strdup(user_name(who.uid));
}

void
identities_free(void)
{
	g_clear_pointer(&names, g_hash_table_unref);
}
