EXTRA_DIST += debian/changelog debian/control debian/copyright debian/rules debian/source/format \
	debian/drover.dirs debian/drover.docs debian/drover.install debian/python3-drover.docs \
	debian/drover.postinst debian/drover.postrm debian/drover.prerm \
	build-aux/check-install build-aux/fresh-debian build-aux/try-installed build-aux/try-package

# The package has these in their places; after "make install" they are for copying.
initexamplesdir = $(docdir)/examples/init
initexamples_DATA = supervisord/init/drover.conf supervisord/init/drover.init \
	supervisord/init/drover.service supervisord/init/drover-worker@.service

# From the tarball, so that the checkout stays clean and the tarball is known to be whole.
# The PATH keeps out any Python but Debian's.
deb: dist
	$(srcdir)/build-aux/install-packages build deb
	rm -rf deb && mkdir deb && tar -xzf $(distdir).tar.gz -C deb
	@test "$$(dpkg-parsechangelog -l $(srcdir)/debian/changelog -S Version)" = $(VERSION) || \
	    { echo 'debian/changelog has no entry for $(VERSION)' >&2; exit 1; }
	cd deb/$(distdir) && MAKEFLAGS= PATH=/usr/sbin:/usr/bin:/sbin:/bin \
	    dpkg-buildpackage --build=binary --no-sign
	rm -rf deb/$(distdir)
	@ls $(abs_builddir)/deb/*.deb

# Too slow for ./bootstrap check.  All but the first two need root and a Debian mirror.
INSTALL_CHECKS = check-tarball check-clone check-deb check-fresh-demo check-fresh-check
# Debian 12 and 13.  For one of them: make check-fresh-demo DEBIAN_RELEASES=trixie
DEBIAN_RELEASES = bookworm trixie

check-tarball check-deb: dist
$(INSTALL_CHECKS):
	MAKEFLAGS= $(srcdir)/build-aux/check-install $(@:check-%=%) $(VERSION) $(DEBIAN_RELEASES)

check-install: $(INSTALL_CHECKS)

clean-local:
	rm -rf deb

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

.PHONY: deb check-install $(INSTALL_CHECKS)
