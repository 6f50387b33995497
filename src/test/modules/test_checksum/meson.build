# Copyright (c) 2026, PostgreSQL Global Development Group

test_install_libs += shared_module('test_checksum',
  files('test_checksum.c'),
  kwargs: pg_test_mod_args,
)

test_install_data += files('test_checksum.control', 'test_checksum--1.0.sql')

tests += {
  'name': 'test_checksum',
  'sd': meson.current_source_dir(),
  'bd': meson.current_build_dir(),
  'regress': {'sql': ['test_checksum']},
}
