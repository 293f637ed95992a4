AC_INIT([Drover], [0.2.0], [], [drover])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AC_PROG_RANLIB

AC_CHECK_FUNC([closefrom], [],
	[AC_MSG_ERROR([the C library has no closefrom; Drover needs glibc 2.34 or later])])
AC_CHECK_DECL([SYS_pidfd_open], [],
	[AC_MSG_ERROR([the kernel's headers have no pidfd_open; Drover needs Linux 5.3 or later])],
	[#include <sys/syscall.h>])

PKG_CHECK_MODULES([GLIB], [glib-2.0 >= 2.68])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.14])
PKG_CHECK_MODULES([MSGPACK], [msgpack-c], [], [PKG_CHECK_MODULES([MSGPACK], [msgpack])])
PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1])
PKG_CHECK_MODULES([EVHTTP], [libevent_extra >= 2.1])
PKG_CHECK_MODULES([EVSSL], [libevent_openssl >= 2.1])
PKG_CHECK_MODULES([SSL], [libssl >= 3 libcrypto >= 3])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.38])
PKG_CHECK_MODULES([PQ], [libpq >= 14])
PKG_CHECK_MODULES([CURL], [libcurl >= 7.85])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_ENABLE([web], [AS_HELP_STRING([--disable-web], [leave out the dashboard])])
AM_CONDITIONAL([WEB], [test "$enable_web" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

# DROVER_HARDEN(VARIABLE, FLAG...) adds each flag that the compiler and the linker take in silence.
AC_DEFUN([DROVER_HARDEN], [
	for flag in $2; do
		AC_MSG_CHECKING([whether $CC takes $flag])
		given_CFLAGS=$CFLAGS
		CFLAGS="$HARDEN_CFLAGS $flag $CFLAGS -Werror"
		AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <string.h>])], [takes=yes], [takes=no])
		CFLAGS=$given_CFLAGS
		AS_IF([test $takes = yes], [$1="$$1 $flag"])
		AC_MSG_RESULT([$takes])
	done
	AC_SUBST([$1])
])

AC_ARG_ENABLE([hardening], [AS_HELP_STRING([--disable-hardening], [add no hardening flags])])
AS_IF([test "$enable_hardening" != no], [
	DROVER_HARDEN([HARDEN_CFLAGS], [-fstack-protector-strong -fstack-clash-protection -fcf-protection -fPIE])
	DROVER_HARDEN([HARDEN_LDFLAGS], [-pie -Wl,-z,relro -Wl,-z,now])
	# It needs the optimiser, hides calls from ASan, and may have been chosen already.
	AC_COMPILE_IFELSE([AC_LANG_SOURCE([
#if !defined __OPTIMIZE__ || defined __SANITIZE_ADDRESS__ || defined _FORTIFY_SOURCE
#error
#endif
	])], [DROVER_HARDEN([HARDEN_CFLAGS], [-D_FORTIFY_SOURCE=2])])
])

# Loading shared libraries is a third of a droverctl call, so it takes their archives if it can.
AC_ARG_ENABLE([static-ctl],
	[AS_HELP_STRING([--disable-static-ctl], [link droverctl to shared libraries, like the daemons])])
CTL_LIBS="$GLIB_LIBS $JANSSON_LIBS $MSGPACK_LIBS"
AS_IF([test "$enable_static_ctl" != no], [
	AC_MSG_CHECKING([whether droverctl can link its libraries in])
	archives=
	for flag in $($PKG_CONFIG --static --libs glib-2.0) $JANSSON_LIBS $MSGPACK_LIBS; do
		# The parts of libc stay shared.
		AS_CASE([$flag], [-lm | -lpthread | -ldl | -lrt], [], [archives="$archives $flag"])
	done
	given_CFLAGS=$CFLAGS given_LIBS=$LIBS
	CFLAGS="$HARDEN_CFLAGS $HARDEN_LDFLAGS $GLIB_CFLAGS $JANSSON_CFLAGS $MSGPACK_CFLAGS $CFLAGS"
	LIBS="-Wl,-Bstatic $archives -Wl,-Bdynamic -lm"
	AC_LINK_IFELSE([AC_LANG_PROGRAM([
#include <glib.h>
#include <jansson.h>
#include <msgpack.h>
	], [[return !g_strdup_printf("%p%p", json_object(), msgpack_zone_new(1));]])],
		[CTL_LIBS=$LIBS takes=yes], [takes=no])
	CFLAGS=$given_CFLAGS LIBS=$given_LIBS
	AC_MSG_RESULT([$takes])
])
AC_SUBST([CTL_LIBS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
