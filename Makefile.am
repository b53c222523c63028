# One make for the whole tree. Each folder adds its targets and its tests in its own build.am.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_srcdir)/libftckpt/include \
	-DPKGDATADIR='"$(pkgdatadir)"' -DPKGLIBDIR='"$(pkglibdir)"' \
	-DSOURCE_DIR='"$(abs_top_srcdir)"' -DBUILD_DIR='"$(abs_top_builddir)"' \
	$(MPI_CFLAGS) $(ISAL_CFLAGS) $(HWLOC_CFLAGS) $(ZMQ_CFLAGS) $(EVENT_CFLAGS) $(GLIB_CFLAGS) \
	$(JANSSON_CFLAGS) $(SQLITE_CFLAGS) $(EXPAT_CFLAGS) $(YAML_CFLAGS) $(ZLIB_CFLAGS) $(CRITERION_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(STRICT_CFLAGS)
AM_CXXFLAGS = -std=c++11 -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX $(STRICT_CFLAGS)
AM_FCFLAGS = $(MPI_FCFLAGS)
AM_LDFLAGS = -pthread

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
include_HEADERS =
dist_man_MANS =
pkgconfig_DATA =
TESTS =
CLEANFILES =
BUILT_SOURCES =
EXTRA_DIST = LICENSE README.md docs packaging scripts

include common/build.am
include codes/build.am
include libftckpt/build.am
include libftckpt/bindings/build.am
include diag/build.am
include diag/topology/build.am
include sidecar/util/build.am
include sidecar/bus/build.am
include sidecar/overlay/build.am
include sidecar/modules/sensors/build.am
include sidecar/modules/outage/build.am
include sidecar/modules/durable/build.am
include sidecar/modules/diagnosis/build.am
include sidecar/rank/build.am
include sidecar/modules/job/build.am
include sidecar/modules/dashboard/build.am
include sidecar/supervisor/build.am
include sidecar/pmix/build.am
include sidecar/restart/build.am
include sidecar/control/build.am
include sidecar/site/schedulers/build.am
include sidecar/supervisor/ledger/build.am
include sidecar/modules/service/build.am
include sidecar/cmd/ftckpt-gpus/build.am
include examples/build.am
include bench/build.am
include bench/durable/build.am
include bench/files/build.am
include bench/scale/build.am
include man/build.am
include tests/build.am
include tests/arrays/build.am
include tests/fuzz/build.am
include sidecar/modules/fence/build.am
include sidecar/modules/stragglers/build.am
include tests/hangs/build.am
include tests/health/build.am
include tests/launchers/build.am
include tests/limits/build.am
include tests/outages/build.am
include tests/pmix/build.am
include tests/python/build.am
include tests/ranks/build.am
include tests/repair/build.am
include tests/room/build.am
include tests/simgrid/build.am

CLEANFILES += $(check_PROGRAMS:=.tap)

# For scripts/check and scripts/lint.
.PHONY: list-suites
list-suites:
	@printf '%s\n' $(TESTS) >suites
lint/flags: Makefile $(BUILT_SOURCES)
	@printf '%s ' $(DEFS) -I$(abs_builddir) -std=c11 $(AM_CPPFLAGS) $(DESCRIPTOR_CFLAGS) $(PMIX_CFLAGS) \
		$(HDF5_CFLAGS) $(CPPFLAGS) | \
		sed 's|-I$(top_srcdir)|-I$(abs_top_srcdir)|g' >$@

# In a clone, the tarball gets every tracked file: fixtures, samples and data too.
dist-hook:
	@cd $(srcdir) && if test -e .git; then git ls-files -z ':!:.gitignore' ':!:.ci' | \
		xargs -0 cp -n --parents -t "`cd $(abs_builddir) && cd $(distdir) && pwd`"; fi
