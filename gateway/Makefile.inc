bin_PROGRAMS += drover-gateway
drover_gateway_LDADD = $(PROTO_LIBS) $(EVSSL_LIBS) $(EVHTTP_LIBS) $(SSL_LIBS)

drover_gateway_SOURCES = \
	gateway/api.c gateway/api.h \
	gateway/browser.c gateway/browser.h \
	gateway/gateway.c gateway/gateway.h \
	gateway/http.c gateway/http.h \
	gateway/main.c \
	gateway/page.c gateway/page.h gateway/page_files.h \
	gateway/peer.c gateway/peer.h \
	gateway/relay.c gateway/relay.h \
	gateway/reply.c gateway/reply.h \
	gateway/request.c gateway/request.h \
	gateway/throttle.c gateway/throttle.h \
	gateway/tls.c gateway/tls.h \
	gateway/upstream.c gateway/upstream.h
