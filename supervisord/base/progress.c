#include "supervisord/base/progress.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "lib/base/clock.h"

#define STUCK_AFTER (4 * SECOND)
#define FORGET_AFTER (10 * SECOND) /* longer than one try can take */
#define FAILURES_MAX 32		   /* more activities than this would tell nothing new */

static struct failure {
	char activity[320], error[640];
	int64_t first, last;
} *failures[FAILURES_MAX];

static atomic_int count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void
remove_at(int i)
{
	g_free(failures[i]);
	for (count--; i < count; i++)
		failures[i] = failures[i + 1];
}

static void
forget_old(int64_t now)
{
	for (int i = count; i-- > 0;)
		if (now - failures[i]->last > FORGET_AFTER)
			remove_at(i);
}

static int
find(const char *activity)
{
	for (int i = 0; i < count; i++)
		if (strncmp(failures[i]->activity, activity, sizeof failures[i]->activity - 1) == 0)
			return i;
	return -1;
}

bool
progress_failed(const char *activity, int64_t since, const char *error)
{
	int64_t now = steady_now();

	pthread_mutex_lock(&mutex);
	forget_old(now);
	int i = find(activity);
	bool is_first = i < 0 && count < FAILURES_MAX;
	if (is_first) {
		i = count;
		failures[i] = g_new(struct failure, 1);
		failures[i]->first = since;
		g_strlcpy(failures[i]->activity, activity, sizeof failures[i]->activity);
		count++;
	}
	if (i >= 0) {
		failures[i]->first = MIN(failures[i]->first, since);
		failures[i]->last = now;
		g_strlcpy(failures[i]->error, error, sizeof failures[i]->error);
	}
	pthread_mutex_unlock(&mutex);
	return is_first;
}

void
progress_resumed(const char *activity)
{
	if (!progress_has_failures())
		return;
	pthread_mutex_lock(&mutex);
	forget_old(steady_now());
	int i = find(activity);
	if (i >= 0)
		remove_at(i);
	pthread_mutex_unlock(&mutex);
}

bool
progress_has_failures(void)
{
	return count > 0;
}

static void
stuck_clear(void *element)
{
	struct stuck *s = element;

	g_free(s->activity);
	g_free(s->error);
	g_free(s->sentence);
}

GArray *
progress_stuck(void)
{
	GArray *list = g_array_new(false, false, sizeof(struct stuck));
	int64_t now = steady_now();

	g_array_set_clear_func(list, stuck_clear);
	pthread_mutex_lock(&mutex);
	forget_old(now);
	for (int i = 0; i < count; i++) {
		const struct failure *f = failures[i];

		if (f->last - f->first < STUCK_AFTER)
			continue;
		struct stuck s = { g_strdup(f->activity), g_strdup(f->error),
			g_strdup_printf("%s has failed for %s: %s", f->activity,
			    duration_text((now - f->first) / SECOND * SECOND).s, f->error) };
		g_array_append_val(list, s);
	}
	pthread_mutex_unlock(&mutex);
	return list;
}
