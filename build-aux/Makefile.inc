EXTRA_DIST += bootstrap .clang-format .clang-tidy .flake8 \
	build-aux/build build-aux/check build-aux/check-includes build-aux/demo \
	build-aux/install-packages build-aux/lint build-aux/packages build-aux/system-tests

LINTERS = lint-format lint-tidy lint-shell lint-python lint-types lint-man

lint: $(LINTERS) lint-includes lint-node lint-dashboard

lint-includes: $(PROGRAMS)
	@$(srcdir)/build-aux/lint includes $(abs_builddir)

$(LINTERS): $(BUILT_SOURCES) config.h
	@$(srcdir)/build-aux/lint $(@:lint-%=%) -I$(abs_builddir) -I$(abs_srcdir) $(AM_CPPFLAGS) \
	    $(CHECK_CFLAGS) $(DEFS) -std=c11

.PHONY: lint lint-includes $(LINTERS)
