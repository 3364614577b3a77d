test_sources += files(
  'checkpoint_log_test.c',
  'copier_test.c',
  'key_test.c',
  'keyed_test.c',
  'message_test.c',
  'nearest_test.c',
  'partition_test.c',
)
