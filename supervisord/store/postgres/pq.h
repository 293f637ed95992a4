/* libpq is loaded on first use.  Linking it would double the memory of a host that uses SQLite. */
#pragma once

#include <glib.h>
#include <libpq-fe.h>
#include <stdbool.h>

#define PQ_FUNCTIONS(X) \
	X(backendPID) \
	X(clear) \
	X(cmdStatus) \
	X(cmdTuples) \
	X(connectdbParams) \
	X(conninfoFree) \
	X(conninfoParse) \
	X(consumeInput) \
	X(enterPipelineMode) \
	X(errorMessage) \
	X(exitPipelineMode) \
	X(finish) \
	X(flush) \
	X(fname) \
	X(freemem) \
	X(ftype) \
	X(getisnull) \
	X(getlength) \
	X(getResult) \
	X(getvalue) \
	X(isBusy) \
	X(nfields) \
	X(notifies) \
	X(ntuples) \
	X(parameterStatus) \
	X(pipelineSync) \
	X(resultErrorField) \
	X(resultErrorMessage) \
	X(resultStatus) \
	X(sendPrepare) \
	X(sendQuery) \
	X(sendQueryParams) \
	X(sendQueryPrepared) \
	X(serverVersion) \
	X(setnonblocking) \
	X(setNoticeProcessor) \
	X(setSingleRowMode) \
	X(socket) \
	X(status) \
	X(transactionStatus)

/* pq.status() is PQstatus(), and so on. */
extern struct pq {
#define DECLARE(name) __typeof__(PQ##name) *(name);
	PQ_FUNCTIONS(DECLARE)
#undef DECLARE
} pq;

/* The first call must come before any store thread starts. */
bool pq_load(GError **err);
