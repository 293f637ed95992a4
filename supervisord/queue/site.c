#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/dir.h"
#include "proto/text.h"
#include "supervisord/queue/site.h"

#define HTTP_TIMEOUT (30 * SECOND)

static struct site *current;
/* Guards current, and the count of references to each site. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void
site_clear(void *p)
{
	struct site *site = p;

	g_free(site->dir);
	g_free(site->host);
	g_free(site->node);
	g_free(site->ctl);
	g_free(site->on_failure);
	json_decref(site->tasks);
	json_decref(site->workers);
}

site_t *
site_get(void)
{
	pthread_mutex_lock(&mutex);

	site_t *site = g_rc_box_acquire(current);

	pthread_mutex_unlock(&mutex);
	return site;
}

void
site_unref(site_t *site)
{
	pthread_mutex_lock(&mutex);
	g_rc_box_release_full((void *)site, site_clear);
	pthread_mutex_unlock(&mutex);
}

int64_t
site_timeout(site_t *site, const json_t *spec)
{
	return get_int(
	    spec, "timeout_ms", get_str(spec, "url") ? HTTP_TIMEOUT : site->default_timeout);
}

site_t *
here(void)
{
	return current;
}

static void
replace(struct site *next)
{
	struct site *old = current;

	pthread_mutex_lock(&mutex);
	current = next;
	pthread_mutex_unlock(&mutex);
	if (old)
		site_unref(old);
}

/* Copies what the draft only borrows.  Values too: Jansson reads their counts without a lock. */
static void
publish(struct site draft)
{
	draft.dir = g_strdup(draft.dir);
	draft.host = g_strdup(draft.host);
	draft.node = g_strdup(draft.node);
	draft.ctl = g_strdup(draft.ctl);
	draft.on_failure = g_strdup(draft.on_failure);
	draft.tasks = json_deep_copy(draft.tasks);
	draft.workers = json_deep_copy(draft.workers);
	replace(g_rc_box_dup(sizeof draft, &draft));
}

static char *
ctl_for(const char *dir)
{
	g_autofree char *word = text_shell_word(dir);
	g_autofree char *usual = g_getenv("DROVER_DIR") ? NULL : dir_choose(NULL, false);

	if (strcmp(dir, SYSTEM_DIR) == 0)
		return g_strdup(geteuid() == 0 ? "droverctl" : "droverctl --system");
	return g_strcmp0(dir, usual) == 0 ? g_strdup("droverctl") :
					    g_strconcat("droverctl --dir ", word, NULL);
}

void
site_configure(const struct queue_config *c, const char *node)
{
	g_autofree char *ctl = ctl_for(current ? current->dir : c->dir);
	g_autoptr(json_t) no_tasks = json_object();
	g_autoptr(json_t) nobody = json_array();

	publish((struct site){
	    .dir = current ? current->dir : (char *)c->dir,
	    .host = current ? current->host : (char *)c->host,
	    .node = current ? current->node : (char *)node,
	    .ctl = ctl,
	    .lease = c->lease,
	    .heartbeat_timeout = c->heartbeat_timeout,
	    .kill_grace = c->kill_grace,
	    .default_timeout = c->default_timeout,
	    .retention = c->retention,
	    .on_failure = (char *)c->on_failure,
	    .no_worker = c->no_worker,
	    .tasks = c->tasks ? (json_t *)c->tasks : no_tasks,
	    .workers = current ? current->workers : nobody,
	});
}

void
site_set_workers(json_t *workers)
{
	struct site draft = *current;

	draft.workers = workers;
	publish(draft);
	json_decref(workers);
}

void
site_free(void)
{
	replace(NULL);
}
