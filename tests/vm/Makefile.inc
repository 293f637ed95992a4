EXTRA_DIST += tests/vm/run tests/vm/guest

# The package on a real kernel under systemd, in qemu.  It needs root and a Debian mirror.
check-vm: deb
	$(srcdir)/tests/vm/run deb/drover_*.deb

.PHONY: check-vm
