/* Starts and stops the parts that alert.h lists, and has those that observe the loop poll it. */
#include "supervisord/alert/alert.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/alert/condition.h"
#include "supervisord/alert/delivery.h"
#include "supervisord/alert/direct.h"
#include "supervisord/alert/job_events.h"
#include "supervisord/alert/job_mail.h"
#include "supervisord/alert/outbox.h"
#include "supervisord/alert/service_events.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/base/state.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/jobs/on_failure.h"
#include "supervisord/store/store.h"

#define POLL_INTERVAL 500
#define QUIESCE_TIMEOUT (3 * SECOND)
#define QUIESCE_CHECK 10

static struct deadline next_poll, quiesce_check;
static void (*on_quiet)(void);
static int64_t quiet_by;

static void
on_poll(void)
{
	service_events_poll();
	conditions_poll();
	direct_poll();
	if (subscriptions_local()->len > 0)
		deadline_no_later_than(&next_poll, steady_now() + POLL_INTERVAL);
}

static void
on_news(unsigned news)
{
	/* The store may be another now, or a replica that had not received the subscriptions. */
	if ((news & NEWS_CONNECTED) && subscriptions_local()->len > 0)
		outbox_reconfigure();
	if (news & NEWS_OUTBOX)
		outbox_wake();
}

void
alerts_retry_now(void)
{
	outbox_reconfigure();
	direct_retry_now();
}

void
alerts_reconfigure(const struct config_file *file)
{
	subscriptions_configure(alerts_from_file(file));
	alerts_retry_now();
	service_events_configure();
	on_poll();
}

static void
check_quiet(void)
{
	bool waits_for_store = (outbox_is_busy() || conditions_are_busy()) && !store_error();

	/* A delivery that began any later would be cut off, and then sent twice. */
	if (steady_now() > quiet_by - QUIESCE_TIMEOUT / 2)
		outbox_stop();
	if ((waits_for_store || deliveries_are_running()) && steady_now() < quiet_by) {
		deadline_no_later_than(&quiesce_check, steady_now() + QUIESCE_CHECK);
		return;
	}
	outbox_stop();
	deadline_clear(&next_poll);
	on_quiet();
}

void
alerts_init(const char *workerd, const struct config_file *file)
{
	ASSERT_LOOP_THREAD();
	deliveries_init(workerd);
	jobs_set_alert_hooks(&job_alert_hooks);
	attempts_set_mail_hook(mail_output);
	subscriptions_configure(alerts_from_file(file));
}

void
alerts_start(void)
{
	deadline_init(&next_poll, supervisor.base, on_poll);
	deadline_init(&quiesce_check, supervisor.base, check_quiet);
	outbox_start();
	queue_watch(&(struct queue_watcher){ .news = on_news });
	outbox_reconfigure();
	service_events_configure();
	on_poll();
}

void
alerts_quiesce(void (*done)(void))
{
	on_quiet = done;
	quiet_by = steady_now() + QUIESCE_TIMEOUT;
	check_quiet();
}

void
alerts_close(void)
{
	deadline_clear(&next_poll);
	deadline_clear(&quiesce_check);
	outbox_close();
	deliveries_close();
}

void
alerts_free(void)
{
	conditions_close();
	direct_close();
	service_events_close();
	subscriptions_free();
}
