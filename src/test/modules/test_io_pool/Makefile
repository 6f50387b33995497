# src/test/modules/test_io_pool/Makefile

PGFILEDESC = "test_io_pool - test code for the IO worker pool"

MODULE_big = test_io_pool
OBJS = \
	$(WIN32RES) \
	test_io_pool.o

EXTENSION = test_io_pool
DATA = test_io_pool--1.0.sql

EXTRA_INSTALL = \
	contrib/pg_buffercache \
	src/test/modules/injection_points \
	src/test/modules/test_aio \
	src/test/modules/test_slow_io

REGRESS = settings
TAP_TESTS = 1

POLICY_OBJS = worker_policy.o worker_trial.o
EXTRA_CLEAN = io_policy_fuzz$(X) io_policy_fuzz.o $(POLICY_OBJS)

export enable_injection_points

subdir = src/test/modules/test_io_pool
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global
include $(top_srcdir)/contrib/contrib-global.mk

all: io_policy_fuzz$(X)

$(POLICY_OBJS): %.o: $(top_srcdir)/src/backend/storage/aio/%.c
	$(CC) $(CFLAGS) -DFRONTEND $(CPPFLAGS) -c $< -o $@

io_policy_fuzz$(X): io_policy_fuzz.o $(POLICY_OBJS)
	$(CC) $(CFLAGS) $^ $(LDFLAGS) $(LDFLAGS_EX) $(LIBS) -o $@
