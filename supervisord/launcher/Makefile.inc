bin_PROGRAMS += drover-launcher
drover_launcher_LDADD = $(PROTO_LIBS)

drover_launcher_SOURCES = $(CONFIG_FILE_SOURCES) \
	supervisord/launcher/child.c supervisord/launcher/child.h \
	supervisord/launcher/descriptors.h \
	supervisord/launcher/main.c \
	supervisord/launcher/root_keeper.c supervisord/launcher/root_keeper.h \
	supervisord/launcher/sections.c supervisord/launcher/sections.h
