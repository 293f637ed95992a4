AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) \
	$(GLIB_CFLAGS) $(JANSSON_CFLAGS) $(MSGPACK_CFLAGS) $(EVENT_CFLAGS) \
	$(SQLITE_CFLAGS) $(PQ_CFLAGS) $(CURL_CFLAGS) $(SSL_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat-security -Wno-unused-parameter -Wno-missing-field-initializers $(WERROR) \
	$(HARDEN_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed $(HARDEN_LDFLAGS)
ARFLAGS = cr

bin_PROGRAMS =
noinst_LIBRARIES =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = README.md docs

include lib/Makefile.inc
include proto/Makefile.inc
include supervisord/Makefile.inc
include workerd/Makefile.inc
include serviced/Makefile.inc
include gateway/Makefile.inc
include gateway/ui/Makefile.inc
include ctl/Makefile.inc
include clients/python/Makefile.inc
include clients/node/Makefile.inc
include examples/Makefile.inc
include man/Makefile.inc
include tests/Makefile.inc
include tests/bench/Makefile.inc
include build-aux/Makefile.inc
include debian/Makefile.inc
