# make chaos [CHAOS_FLAGS='--seed 7 --jobs 100000 --faults 500']
CHAOS_FLAGS =
EXTRA_DIST += tests/chaos

chaos: chaos-sqlite chaos-postgres

chaos-sqlite chaos-postgres: all
	/usr/bin/python3 -B $(srcdir)/tests/chaos $(@:chaos-%=%) --build . $(CHAOS_FLAGS)

.PHONY: chaos chaos-sqlite chaos-postgres
