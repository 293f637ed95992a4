EXTRA_DIST += tests/bench/bench.py tests/bench/measure_drover.py tests/bench/measure_peers.py \
	tests/bench/measure_dashboard.py \
	tests/bench/measure_services.py tests/bench/peers.js tests/bench/testbed.py
EXTRA_DIST += tests/bench/measure_python.py tests/bench/measure_node.py \
	tests/bench/node_worker.js
EXTRA_DIST += tests/bench/measure_growth.py
EXTRA_DIST += tests/bench/measure_conditions.py

# make bench BENCH_FLAGS='--rounds 1 --scale 0.2 noop latency'
BENCH_FLAGS =

bench: all
	$(srcdir)/build-aux/install-packages build web check bench
	$(MAKE) $(AM_MAKEFLAGS) node browser
	test -d bench-peers/node_modules/pg-boss || npm install --prefix bench-peers --silent \
	    --no-audit --no-fund graphile-worker@0.17 pg-boss@10
	/usr/bin/python3 -B $(srcdir)/tests/bench/bench.py --build . $(BENCH_FLAGS)

.PHONY: bench
