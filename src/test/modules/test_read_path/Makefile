# src/test/modules/test_read_path/Makefile

PGFILEDESC = "test_read_path - test code for the routes of reads"

MODULE_big = test_read_path
OBJS = \
	$(WIN32RES) \
	test_read_path.o

EXTENSION = test_read_path
DATA = test_read_path--1.0.sql

EXTRA_INSTALL = \
	contrib/pg_buffercache \
	src/test/modules/injection_points \
	src/test/modules/test_slow_io

TAP_TESTS = 1

export enable_injection_points

subdir = src/test/modules/test_read_path
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global
include $(top_srcdir)/contrib/contrib-global.mk
