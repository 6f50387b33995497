# Copyright (c) 2026, PostgreSQL Global Development Group

test_slow_io_sources = files(
  'test_slow_io.c',
)

if host_system == 'windows'
  test_slow_io_sources += rc_lib_gen.process(win32ver_rc, extra_args: [
    '--NAME', 'test_slow_io',
    '--FILEDESC', 'test_slow_io - a slow device for tests of AIO',])
endif

test_slow_io = shared_module('test_slow_io',
  test_slow_io_sources,
  kwargs: pg_test_mod_args,
)
test_install_libs += test_slow_io

test_install_data += files(
  'test_slow_io.control',
  'test_slow_io--1.0.sql',
)

tests += {
  'name': 'test_slow_io',
  'sd': meson.current_source_dir(),
  'bd': meson.current_build_dir(),
  'tap': {
    'env': {
      'enable_injection_points': get_option('injection_points') ? 'yes' : 'no',
    },
    'tests': [
      't/001_device.pl',
    ],
  },
}
