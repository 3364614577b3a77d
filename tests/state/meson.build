test_sources += files(
  'cache_test.c',
  'jobs_test.c',
  'scan_test.c',
)
