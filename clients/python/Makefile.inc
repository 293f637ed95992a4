# pip installs the package, or Debian's packaging does; "make install" leaves it alone.
EXTRA_DIST += clients/python/README.md clients/python/pyproject.toml clients/python/drover
