/* doctor's check of what the hosts' files declare: where they differ, and what has no host left. */
#include "lib/base/text.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/jobs/declaration.h"

struct inspection {
	struct check *check;
	const struct roster *roster;
	const char *ctl, *kind;
	int findings;
};

static void
warn_of_no_host(struct inspection *in, const struct declaration *holder)
{
	g_autofree char *name = text_shell_word(holder->name);

	check_add(in->check, STATUS_WARN,
	    "%s does not run: it is declared in %s on host %s, %s, or: %s schedule remove %s",
	    holder->name, holder->path, holder->host,
	    holder->is_restored ? "according to the backup; add it to a file here and reload" :
				  "which is not running; start that",
	    in->ctl, name);
}

/* Takes the declarations of one name, of which the first holds. */
static void
check_name(struct inspection *in, const struct declaration *holder, const struct declaration *end)
{
	const struct declaration *differing = NULL;
	bool has_host = false;

	for (const struct declaration *d = holder; d < end; d++) {
		if (!node_is_alive(in->roster, d->node))
			continue;
		has_host = true;
		if (!differing && strcmp(d->digest, holder->digest) != 0)
			differing = d;
	}
	if (differing && ++in->findings <= FINDINGS_MAX)
		check_add(in->check, STATUS_WARN,
		    "[%s %s] differs between hosts %s and %s; that of %s holds, since it was "
		    "changed "
		    "last; make %s the same on both, and reload",
		    in->kind, holder->name, holder->host, differing->host, holder->host,
		    differing->path);
	if (!has_host && strcmp(in->kind, "schedule") == 0 && ++in->findings <= FINDINGS_MAX)
		warn_of_no_host(in, holder);
}

void
check_declarations(struct check *c, struct db *db, const char *kind)
{
	local_host_t *local = local_host_for(db);
	const GArray *rows =
	    declarations_query(db, "declarations_to_check", ARGS(TEXT(kind), TEXT(local->node)));

	if (rows->len == 0)
		return;

	struct inspection in = { c, roster_read(db), local->ctl, kind };
	const struct declaration *all = (struct declaration *)rows->data;

	for (guint first = 0, i = 1; i <= rows->len; i++) {
		if (i < rows->len && strcmp(all[i].name, all[first].name) == 0)
			continue;
		check_name(&in, &all[first], &all[i]);
		first = i;
	}
	if (in.findings > FINDINGS_MAX)
		check_add(
		    c, STATUS_WARN, "and %d more [%s] sections", in.findings - FINDINGS_MAX, kind);
}
