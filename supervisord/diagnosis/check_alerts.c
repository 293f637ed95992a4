/* doctor's check of the alerts and the mail that could not be delivered. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "supervisord/alert/direct.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/jobs/local_host.h"

/* A short outage is only a warning, since a failure would raise an alert of its own. */
#define FAIL_AFTER (5 * MINUTE)

static struct clock_text
whole_seconds(int64_t ms)
{
	return duration_text(MAX(ms / SECOND, 1) * SECOND);
}

static void
add_alert_failure(struct check *c, const char *ctl, const char *alert, struct undelivered u)
{
	g_autofree char *word = text_shell_word(alert);

	check_add(c, u.age >= FAIL_AFTER ? STATUS_FAIL : STATUS_WARN,
	    "alert %s cannot be delivered (%s); %" PRId64
	    " message%s waiting, for %s; Drover keeps "
	    "trying, so fix that, then: %s alert test %s%s",
	    alert, u.error, u.messages, plural(u.messages), whole_seconds(u.age).s, ctl,
	    *alert == '-' ? "-- " : "", word);
}

void
check_outbox(struct check *c, struct db *db)
{
	g_autoptr(json_t) rows = db_rows(db, "outbox_failures", NULL);
	const char *ctl = local_host_for(db)->ctl;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		struct undelivered u = { get_int(row, "n", 0), db->now - get_int(row, "since", 0),
			get_str(row, "error") };

		if (!get_str(row, "address"))
			add_alert_failure(c, ctl, get_str(row, "alert"), u);
		else
			check_add(c, STATUS_WARN,
			    "mail to %s cannot be sent (%s); %" PRId64
			    " message%s waiting, for %s; "
			    "Drover keeps trying, so fix that, then: %s reload",
			    get_str(row, "address"), u.error, u.messages, plural(u.messages),
			    whole_seconds(u.age).s, ctl);
	}
}

void
check_alerts(struct check *c)
{
	const GPtrArray *alerts = subscriptions_local();

	for (guint i = 0; i < alerts->len; i++) {
		const struct alert *alert = alerts->pdata[i];
		struct undelivered u = direct_undelivered(alert->name);

		if (u.error)
			add_alert_failure(c, local_host()->ctl, alert->name, u);
	}
	if (!c->lines && alerts->len > 0)
		check_add(c, STATUS_OK, "%u set up, and no delivery is failing", alerts->len);
}
