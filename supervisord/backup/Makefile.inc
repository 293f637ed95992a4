drover_supervisord_SOURCES += \
	supervisord/backup/archive.c supervisord/backup/archive.h \
	supervisord/backup/catalog.c supervisord/backup/catalog.h \
	supervisord/backup/dump.c supervisord/backup/dump.h \
	supervisord/backup/load.c supervisord/backup/load.h \
	supervisord/backup/restore.c supervisord/backup/restore.h

SQL_FILES += \
	supervisord/backup/backup.sql \
	supervisord/backup/postgres/backup.sql \
	supervisord/backup/sqlite/backup.sql
