# make fuzz [FUZZ_SECONDS=600] [FUZZERS=tests/fuzz/cron]
# libFuzzer needs clang, so the programs are made in a build directory of their own.
FUZZERS = tests/fuzz/request tests/fuzz/config tests/fuzz/cron tests/fuzz/crontab \
	tests/fuzz/duration tests/fuzz/http tests/fuzz/supervisor_conf
FUZZ_SECONDS = 600
FUZZ_CFLAGS = -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

EXTRA_PROGRAMS = tests/fuzz/request tests/fuzz/config tests/fuzz/cron tests/fuzz/crontab \
	tests/fuzz/duration tests/fuzz/http tests/fuzz/supervisor_conf
tests_fuzz_config_SOURCES = tests/fuzz/config.c $(CONFIG_FILE_SOURCES)
tests_fuzz_crontab_SOURCES = tests/fuzz/crontab.c ctl/import/crontab.c
tests_fuzz_supervisor_conf_SOURCES = tests/fuzz/supervisor_conf.c $(SUPERVISOR_CONF_SOURCES)
tests_fuzz_http_SOURCES = tests/fuzz/http.c gateway/api.c gateway/browser.c gateway/gateway.c \
	gateway/request.c supervisord/remote/secret_text.c
tests_fuzz_http_LDADD = $(PROTO_LIBS) $(EVHTTP_LIBS) $(EVENT_LIBS)
EXTRA_DIST += tests/fuzz/corpus tests/fuzz/fuzz.h tests/fuzz/run

fuzz/Makefile:
	mkdir -p fuzz
	cd fuzz && $(abs_srcdir)/configure --quiet CC=clang CFLAGS='$(FUZZ_CFLAGS)'

# The Makefile is renewed first, since configure cannot link its test programs with libFuzzer.
fuzz: fuzz/Makefile
	$(MAKE) $(AM_MAKEFLAGS) -C fuzz Makefile
	$(MAKE) $(AM_MAKEFLAGS) -C fuzz LDADD='$(PROTO_LIBS)' LDFLAGS=-fsanitize=fuzzer $(FUZZERS)
	cd fuzz && $(abs_srcdir)/tests/fuzz/run $(FUZZ_SECONDS) $(FUZZERS)

.PHONY: fuzz
