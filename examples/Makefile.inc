pyexamplesdir = $(docdir)/examples
dist_pyexamples_DATA = examples/worker.py
