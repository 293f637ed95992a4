# The dashboard is compiled into the gateway.  The tarball has the result, gateway/page_files.c, so
# only a checkout needs Node.  `make browser` installs what its tests and linters need.
UI_FILES = gateway/ui/build.js gateway/ui/package.json gateway/ui/package-lock.json \
	gateway/ui/tsconfig.json \
	gateway/ui/src/api.ts gateway/ui/src/format.ts gateway/ui/src/frame.tsx \
	gateway/ui/src/icon.svg gateway/ui/src/index.html gateway/ui/src/json.ts \
	gateway/ui/src/keyboard.tsx gateway/ui/src/live.ts gateway/ui/src/main.tsx \
	gateway/ui/src/operations.ts gateway/ui/src/pages.ts gateway/ui/src/parts/action.tsx \
	gateway/ui/src/parts/advice.tsx gateway/ui/src/parts/basics.tsx \
	gateway/ui/src/parts/chart.tsx gateway/ui/src/parts/dialog.tsx \
	gateway/ui/src/parts/icon.tsx gateway/ui/src/parts/table.tsx \
	gateway/ui/src/parts/terminal.tsx gateway/ui/src/route.ts \
	gateway/ui/src/screens/attention.tsx gateway/ui/src/screens/audit.tsx \
	gateway/ui/src/screens/failures.tsx gateway/ui/src/screens/filters.tsx \
	gateway/ui/src/screens/hosts.tsx gateway/ui/src/screens/job.tsx \
	gateway/ui/src/screens/jobs.tsx gateway/ui/src/screens/output.tsx \
	gateway/ui/src/screens/overview.tsx gateway/ui/src/screens/queues.tsx \
	gateway/ui/src/screens/schedules.tsx gateway/ui/src/screens/services.tsx \
	gateway/ui/src/screens/sign-in.tsx gateway/ui/src/screens/timeline.tsx \
	gateway/ui/src/sections.ts gateway/ui/src/shared.ts gateway/ui/src/style/base.css \
	gateway/ui/src/style/colours.css gateway/ui/src/style/frame.css \
	gateway/ui/src/style/index.css gateway/ui/src/style/parts.css \
	gateway/ui/src/style/phone.css gateway/ui/src/style/screens.css \
	gateway/ui/src/style/table.css gateway/ui/src/types.ts
EXTRA_DIST += $(UI_FILES) gateway/ui/.npmrc gateway/ui/biome.json build-aux/build-dashboard
MAINTAINERCLEANFILES = gateway/page_files.c

if WEB
drover_gateway_SOURCES += gateway/page_files.c
else
drover_gateway_SOURCES += gateway/no_page_files.c
endif

gateway/page_files.c: $(UI_FILES)
	$(AM_V_GEN)$(srcdir)/build-aux/build-dashboard build
	$(AM_V_at)$(MKDIR_P) gateway && cd dashboard && node build.js >page_files.c
	$(AM_V_at)mv dashboard/page_files.c $@

browser: gateway/page_files.c
	@$(srcdir)/build-aux/build-dashboard check

lint-includes: gateway/no_page_files.$(OBJEXT)

lint-dashboard: browser
	@echo "  LINT     dashboard"
	@cd dashboard && npm run --silent lint && npx biome ci --error-on-warnings \
	    --config-path=. $(abs_srcdir)/tests/system/browser

clean-local: clean-dashboard
clean-dashboard:
	rm -rf dashboard

.PHONY: browser clean-dashboard lint-dashboard
