# What the last release promised, tried on today's programs.
EXTRA_DIST += tests/release

# make check-release [PYTEST_FLAGS='-k lock']
check-release: check-release-upgrade check-release-suite

check-release-upgrade check-release-suite: all release-programs
	$(srcdir)/tests/release/run $(@:check-release-%=%) $(PYTEST_FLAGS)

release-programs:
	MAKEFLAGS= $(srcdir)/tests/release/run build

# Once for each release.  It writes into the source tree.
release-stores: release-programs
	$(srcdir)/tests/release/run stores

distclean-local:
	rm -rf build-release

.PHONY: check-release check-release-upgrade check-release-suite release-programs release-stores
