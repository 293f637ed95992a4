# A unit test is tests/unit/NAME.c, which defines add_tests() (see unit.h), and a line below.
# One that needs more than lib/ and proto/ lists its sources too:
#	tests_unit_NAME_SOURCES = tests/unit/NAME.c supervisord/config/ini.c
# Tests find their data files under the environment's $srcdir.
UNIT_TESTS =
UNIT_TESTS += tests/unit/envfile tests/unit/proc
UNIT_TESTS += tests/unit/audit tests/unit/backoff tests/unit/config
UNIT_TESTS += tests/unit/cron tests/unit/crontab tests/unit/shell
UNIT_TESTS += tests/unit/clock tests/unit/job tests/unit/text tests/unit/transition tests/unit/wire

if HAVE_CHECK
check_PROGRAMS = $(UNIT_TESTS)
check_LIBRARIES = tests/unit/libmain.a
TESTS = $(UNIT_TESTS)
endif
tests_unit_libmain_a_SOURCES = tests/unit/main.c tests/unit/unit.h
LDADD = tests/unit/libmain.a $(PROTO_LIBS) $(CHECK_LIBS)

tests_unit_audit_SOURCES = tests/unit/audit.c supervisord/audit/audit.c supervisord/base/log.c \
	supervisord/base/thread.c
tests_unit_backoff_SOURCES = tests/unit/backoff.c supervisord/pool/backoff.c
tests_unit_crontab_SOURCES = tests/unit/crontab.c ctl/import/crontab.c
UNIT_TESTS += tests/unit/cause
tests_unit_cause_SOURCES = tests/unit/cause.c supervisord/jobs/cause.c
tests_unit_transition_SOURCES = tests/unit/transition.c supervisord/jobs/transition.c
tests_unit_config_SOURCES = tests/unit/config.c $(CONFIG_FILE_SOURCES) supervisord/options.c

EXTRA_DIST += tests/cases tests/system

# make check-unit; make check-system PYTEST_FLAGS='-k retry'; make check for both.
PYTEST_FLAGS =

check-unit:
	$(MAKE) $(AM_MAKEFLAGS) check SYSTEM_TESTS=

check-system: all node browser
	$(srcdir)/build-aux/system-tests . $(PYTEST_FLAGS)

check-sanitized:
	cd $(srcdir) && build-aux/check 1

check-large: all node
	$(srcdir)/build-aux/system-tests . --large -n 1 $(PYTEST_FLAGS)

clean-local: clean-pycache
clean-pycache:
	rm -rf pycache

SYSTEM_TESTS = check-system
check-local: $(SYSTEM_TESTS)

.PHONY: check-unit check-system check-sanitized check-large clean-pycache

include tests/fuzz/Makefile.inc
include tests/chaos/Makefile.inc
include tests/release/Makefile.inc
include tests/vm/Makefile.inc
