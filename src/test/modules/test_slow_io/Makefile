# src/test/modules/test_slow_io/Makefile

PGFILEDESC = "test_slow_io - a slow device for tests of AIO"

MODULE_big = test_slow_io
OBJS = \
	$(WIN32RES) \
	test_slow_io.o

EXTENSION = test_slow_io
DATA = test_slow_io--1.0.sql

EXTRA_INSTALL = \
	contrib/pg_buffercache \
	src/test/modules/injection_points

TAP_TESTS = 1

export enable_injection_points

subdir = src/test/modules/test_slow_io
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global
include $(top_srcdir)/contrib/contrib-global.mk
