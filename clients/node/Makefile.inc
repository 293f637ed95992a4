# Only the tests, the linters and the benchmarks need Node.  `make node` packs the package in
# node-package/ and installs it in node-app/, as an application would.  The tests use that.
NODE_FILES = clients/node/.npmrc clients/node/README.md clients/node/biome.json \
	clients/node/package.json clients/node/package-lock.json clients/node/tsconfig.json
EXTRA_DIST += $(NODE_FILES) clients/node/src build-aux/build-node

node:
	@$(srcdir)/build-aux/build-node

lint-node: node
	@echo "  LINT     node"
	@cd node-package && npm run --silent lint && npx biome ci --error-on-warnings \
	    --config-path=. $(abs_srcdir)/tests/system/workers/*.js \
	    $(abs_srcdir)/tests/bench/node_worker.js

mostlyclean-local:
	rm -rf node-package node-app

.PHONY: node lint-node
