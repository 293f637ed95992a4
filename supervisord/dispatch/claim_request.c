#include "supervisord/dispatch/claim_request.h"

#include "supervisord/store/store.h"

struct claim_requests claim_requests;

void
claim_request(void)
{
	ASSERT_LOOP_THREAD();
	claim_requests.count++;
	claim_requests.pending = true;
	store_flush_soon();
}

void
claim_request_rescan(void)
{
	claim_requests.rescan = true;
	claim_request();
}
