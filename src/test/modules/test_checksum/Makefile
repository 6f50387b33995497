# src/test/modules/test_checksum/Makefile

PGFILEDESC = "test_checksum - test code for page checksums"

MODULES = test_checksum
EXTENSION = test_checksum
DATA = test_checksum--1.0.sql
REGRESS = test_checksum

subdir = src/test/modules/test_checksum
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global
include $(top_srcdir)/contrib/contrib-global.mk
