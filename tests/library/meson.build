test_sources += files(
  'endpoint_test.c',
  'install_test.c',
  'operator_test.c',
  'programs_test.c',
  'stream_test.c',
  'transport_test.c',
)
