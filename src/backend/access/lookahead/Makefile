#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/lookahead
#
# IDENTIFICATION
#    src/backend/access/lookahead/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/lookahead
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	lookahead_account.o \
	lookahead_bitmap.o \
	lookahead_btree.o \
	lookahead_demand.o \
	lookahead_early.o \
	lookahead_engine.o \
	lookahead_fetch.o \
	lookahead_file.o \
	lookahead_fkey.o \
	lookahead_gin.o \
	lookahead_groups.o \
	lookahead_hash.o \
	lookahead_heap.o \
	lookahead_join.o \
	lookahead_keys.o \
	lookahead_list.o \
	lookahead_open.o \
	lookahead_partitions.o \
	lookahead_plan.o \
	lookahead_purity.o \
	lookahead_queue.o \
	lookahead_resolve.o \
	lookahead_rows.o \
	lookahead_scan.o \
	lookahead_settings.o \
	lookahead_table.o \
	lookahead_toast.o \
	lookahead_walk.o \
	lookahead_write.o

include $(top_srcdir)/src/backend/common.mk
