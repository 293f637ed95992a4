#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/base/blocking.h"
#include "supervisord/base/log.h"
#include "supervisord/config/config.h"
#include "supervisord/control/identity.h"

/* A client waits this long for its name, and is known by its uid until the name has come. */
#define LOOKUP_TIME_LIMIT SECOND

struct user {
	uid_t uid;
	char *number;
	_Atomic(char *) name; /* set by the look-up's thread */
	bool awaited;
	void (*on_known)(void);
};

/* By uid.  A look-up may cross the network, so each user costs one in the supervisor's life. */
static GHashTable *users;

static void
user_clear(void *arg)
{
	struct user *u = arg;

	g_free(u->number);
	g_free(u->name);
}

static void
user_unref(void *u)
{
	g_atomic_rc_box_release_full(u, user_clear);
}

static void
look_up_name(void *arg)
{
	struct user *u = arg;
	struct passwd entry, *found = NULL;
	char buf[16384];

	getpwuid_r(u->uid, &entry, buf, sizeof buf, &found);
	u->name = found ? g_strdup(found->pw_name) : NULL;
}

static void
on_looked_up(void *arg, const GError *error)
{
	struct user *u = arg;

	if (g_error_matches(error, DROVER_ERROR, ERR_TIMEOUT))
		log_warn("looking up the name of user %u: %s; the number stands for it meanwhile",
		    u->uid, error->message);
	u->awaited = false;
	u->on_known();
}

const char *
identity_user_name(uid_t uid, void (*on_known)(void))
{
	static const struct blocking_type lookup_call = { look_up_name, on_looked_up, user_unref };

	if (!users)
		users = g_hash_table_new_full(NULL, NULL, NULL, user_unref);

	struct user *u = g_hash_table_lookup(users, GUINT_TO_POINTER(uid));

	if (!u) {
		u = g_atomic_rc_box_new(struct user);
		*u = (struct user){ uid, g_strdup_printf("%u", uid), NULL, true, on_known };
		g_hash_table_insert(users, GUINT_TO_POINTER(uid), u);
		blocking_call(
		    &lookup_call, u->number, LOOKUP_TIME_LIMIT, g_atomic_rc_box_acquire(u));
	}
	if (u->awaited)
		return NULL;
	return u->name ? u->name : u->number;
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

/* The kernel knows which groups it had when it connected, so the name service is not needed. */
static bool
is_in_group(int fd, const struct ucred *who, gid_t group)
{
	socklen_t size = 0;

	if (group == NO_GROUP || who->gid == group)
		return group != NO_GROUP;
	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);

	g_autofree gid_t *groups = g_malloc(size);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;
	for (size_t i = 0; i < size / sizeof *groups; i++)
		if (groups[i] == group)
			return true;
	return false;
}

void
identify_peer(int fd, struct peer *peer)
{
	struct ucred who = { .uid = (uid_t)-1, .gid = NO_GROUP };
	socklen_t len = sizeof who;

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &len);
	peer->uid = who.uid;
	peer->pid = who.pid;
	peer->in_group = is_in_group(fd, &who, current_config.socket_group);
	peer->login_uid = login_uid(who.pid);
}

void
identities_free(void)
{
	g_clear_pointer(&users, g_hash_table_unref);
}
