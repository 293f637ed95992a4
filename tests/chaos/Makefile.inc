# The proof of the promises: see docs/reliability.md.
CHAOS_FLAGS =
SOAK_JOBS = 1000000
EXTRA_DIST += tests/chaos

# make chaos [CHAOS_FLAGS='--seed 7 --jobs 100000 --faults 500']
chaos: chaos-sqlite chaos-postgres

chaos-sqlite chaos-postgres: all
	/usr/bin/python3 -B $(srcdir)/tests/chaos $(@:chaos-%=%) --build . $(CHAOS_FLAGS)

soak: soak-sqlite soak-postgres

soak-sqlite soak-postgres: all
	/usr/bin/python3 -B $(srcdir)/tests/chaos/soak.py $(@:soak-%=%) . $(SOAK_JOBS)

tsan/Makefile:
	mkdir -p tsan
	cd tsan && $(abs_srcdir)/configure --quiet CC='$(CC)' CFLAGS='-O1 -g -fsanitize=thread'

# The test files that give the store's threads work.
TSAN_TESTS = test_admission or test_cancel or test_concurrent_changes or test_dependencies or \
	test_diagnosis or test_disk_full or test_hung_jobs or test_list or test_locks or \
	test_postgres or test_queue_limits or test_result_batches or test_retention or \
	test_retries or test_schedule or test_submit or test_wait or test_workflows

# Only the supervisor has threads, so the other programs are the plain ones.
tsan: all node tsan/Makefile
	$(MAKE) $(AM_MAKEFLAGS) -C tsan drover-supervisord
	cp droverctl drover-workerd drover-serviced drover-gateway drover-launcher tsan/
	ln -sfn ../node-app tsan/node-app
	/usr/bin/python3 -B $(srcdir)/tests/chaos sqlite --build tsan $(CHAOS_FLAGS)
	/usr/bin/python3 -B $(srcdir)/tests/chaos postgres --build tsan $(CHAOS_FLAGS)
	$(srcdir)/build-aux/system-tests tsan -k '$(TSAN_TESTS)' $(PYTEST_FLAGS)

.PHONY: chaos chaos-sqlite chaos-postgres soak soak-sqlite soak-postgres tsan
