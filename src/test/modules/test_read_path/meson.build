# Copyright (c) 2026, PostgreSQL Global Development Group

test_read_path_sources = files(
  'test_read_path.c',
)

if host_system == 'windows'
  test_read_path_sources += rc_lib_gen.process(win32ver_rc, extra_args: [
    '--NAME', 'test_read_path',
    '--FILEDESC', 'test_read_path - test code for the routes of reads',])
endif

test_read_path = shared_module('test_read_path',
  test_read_path_sources,
  kwargs: pg_test_mod_args,
)
test_install_libs += test_read_path

test_install_data += files(
  'test_read_path.control',
  'test_read_path--1.0.sql',
)

tests += {
  'name': 'test_read_path',
  'sd': meson.current_source_dir(),
  'bd': meson.current_build_dir(),
  'tap': {
    'env': {
      'enable_injection_points': get_option('injection_points') ? 'yes' : 'no',
    },
    'tests': [
      't/001_settings.pl',
      't/002_ways.pl',
      't/003_probes.pl',
      't/004_errors.pl',
      't/005_depth.pl',
      't/006_neighbors.pl',
      't/007_hints.pl',
      't/008_ddl.pl',
    ],
  },
}
