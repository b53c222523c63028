AC_INIT([ftckpt], [0.1.0])
AC_CONFIG_AUX_DIR([aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_INSTALLDIR

FTCKPT_MPI
FTCKPT_PACKAGE([ISAL], [libisal >= 2.30])
FTCKPT_PACKAGE([HWLOC], [hwloc >= 2.0])
FTCKPT_PACKAGE([ZMQ], [libzmq >= 4.3])
FTCKPT_PACKAGE([EVENT], [libevent >= 2.1])
FTCKPT_PACKAGE([GLIB], [glib-2.0 >= 2.72])
FTCKPT_PACKAGE([JANSSON], [jansson >= 2.13])
FTCKPT_PACKAGE([SQLITE], [sqlite3])
FTCKPT_PACKAGE([EXPAT], [expat >= 2.4])
PKG_CHECK_MODULES([CRITERION], [criterion], [],
  [AC_MSG_WARN([Criterion was not found: "make check" needs it])])

AC_ARG_ENABLE([examples],
  [AS_HELP_STRING([--disable-examples], [do not build the examples, which the tests need])])
AM_CONDITIONAL([EXAMPLES], [test "$enable_examples" != no])

AC_ARG_ENABLE([strict],
  [AS_HELP_STRING([--enable-strict], [turn the compiler's warnings into errors])])
AS_IF([test "$enable_strict" = yes],
  [STRICT_CFLAGS="-Wall -Wextra -Wconversion -Wshadow -Werror"])
AC_SUBST([STRICT_CFLAGS])

AC_CONFIG_FILES([Makefile libftckpt/ftckpt.pc])
AC_OUTPUT
