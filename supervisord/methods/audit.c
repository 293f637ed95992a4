/* The method "audit". */
#include "proto/files/audit_page.h"
#include "proto/requests.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/methods/methods.h"
#include "supervisord/methods/read_files.h"

void
method_audit(struct request *req)
{
	fields_fill(audit_page_fields, req->args);
	answer_from_files(req, audit_page_read, local_host()->dir);
}
