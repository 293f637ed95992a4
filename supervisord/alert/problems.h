/*
 * Events that are states.  A problem is open while any living host sees it.  The first host to see
 * it raises the alert and the last one to see it end sends "recovered", so each goes out once.
 */
#pragma once

#include "supervisord/alert/notice.h"
#include "supervisord/store/db.h"

/* As the node, for a problem that the store itself shows.  It is then the same for every host. */
#define ALL_NODES ""

enum announce {
	ANNOUNCE_IF_NEW,
	ANNOUNCE_ALWAYS, /* it has become worse */
	ANNOUNCE_NEVER,	 /* the alert has gone out by another way */
};

/* Both do nothing, and return false, if another host is changing the same problem. */
bool problem_open(struct db *db, const char *node, const notice_t *problem, enum announce announce);
bool problem_close(struct db *db, const char *node, const notice_t *recovery);
