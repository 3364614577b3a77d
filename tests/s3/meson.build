test_sources += files(
  'faults_test.c',
  'location_test.c',
  'mock.c',
  'server_test.c',
)
