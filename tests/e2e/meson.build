test_sources += files(
  'jobs_test.c',
  'recovery_test.c',
  'shared_memory_test.c',
  'starts_test.c',
  'stops_test.c',
)
