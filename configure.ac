AC_INIT([ftckpt], [0.1.0])
AC_CONFIG_AUX_DIR([aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_OPENMP
AC_PROG_CXX
AC_PROG_FC([gfortran])
AC_PROG_AWK
AC_PROG_RANLIB
AR_FLAGS=cr
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
LT_INIT([disable-static])
PKG_INSTALLDIR

dnl Before glibc 2.34 these are libraries of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])

FTCKPT_MPI
FTCKPT_FORTRAN
FTCKPT_PMIX
FTCKPT_PACKAGE([ISAL], [libisal >= 2.30])
FTCKPT_PACKAGE([HWLOC], [hwloc >= 2.0])
FTCKPT_PACKAGE([ZMQ], [libzmq >= 4.3])
FTCKPT_PACKAGE([EVENT], [libevent >= 2.1])
FTCKPT_PACKAGE([GLIB], [glib-2.0 >= 2.56])
AC_DEFINE([GLIB_VERSION_MIN_REQUIRED], [GLIB_VERSION_2_56], [RHEL 8 has this version of GLib.])
AC_DEFINE([GLIB_VERSION_MAX_ALLOWED], [GLIB_VERSION_2_56], [A newer call is a warning.])
FTCKPT_PACKAGE([JANSSON], [jansson >= 2.13])
FTCKPT_PACKAGE([SQLITE], [sqlite3])
FTCKPT_PACKAGE([EXPAT], [expat >= 2.2])
FTCKPT_PACKAGE([YAML], [yaml-0.1])
FTCKPT_PACKAGE([ZLIB], [zlib])
PKG_CHECK_MODULES([CRITERION], [criterion],
  [CRITERION_CFLAGS=`echo " $CRITERION_CFLAGS" | sed 's/ -I/ -isystem /g'`],
  [AC_MSG_WARN([Criterion was not found: "make check" needs it])])

# Only for tests. A program may also hold HDF5 itself, as Debian's h5cc links it.
PKG_CHECK_MODULES([HDF5], [hdf5 >= 1.10.2],
  [HDF5_CFLAGS=`echo " $HDF5_CFLAGS" | sed 's/ -I/ -isystem /g'`], [:])
AM_CONDITIONAL([HDF5], [test -n "$HDF5_LIBS"])
saved_LIBS=$LIBS
LIBS="`echo "$HDF5_LIBS" | sed 's/-lhdf5/-l:libhdf5.a/'` -lcrypto -lcurl -lsz -lz -ldl -lm"
AC_CHECK_FUNC([H5Fflush], [AC_SUBST([HDF5_STATIC_LIBS], [$LIBS])])
LIBS=$saved_LIBS
AM_CONDITIONAL([HDF5_STATIC], [test -n "$HDF5_STATIC_LIBS"])

AC_ARG_ENABLE([examples],
  [AS_HELP_STRING([--disable-examples], [do not build the examples, which the tests need])])
AM_CONDITIONAL([EXAMPLES], [test "$enable_examples" != no])

AC_ARG_ENABLE([strict],
  [AS_HELP_STRING([--enable-strict], [turn the compiler's warnings into errors])])
AS_IF([test "$enable_strict" = yes],
  [STRICT_CFLAGS="-Wall -Wextra -Wconversion -Wshadow -Werror"])
AC_SUBST([STRICT_CFLAGS])

dnl What libftckpt/bindings/main.c takes over.
AC_SUBST([MAIN_WRAP_FLAGS], [-Wl,--wrap=main,--wrap=exit,--wrap=ftckpt_init,--wrap=ftckpt_finalize,--wrap=ftckpt_step,--wrap=ftckpt_due,--wrap=ftckpt_write_end])

AC_CONFIG_FILES([Makefile libftckpt/ftckpt.pc libftckpt/bindings/ftckpt-main.pc
  libftckpt/bindings/ftckpt-fortran.pc])
AC_OUTPUT
