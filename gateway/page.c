#include "gateway/page.h"

bool
page_serve(struct evhttp_request *req)
{
	return false;
}
