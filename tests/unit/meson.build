test_sources += files(
  'copier_test.c',
  'key_test.c',
  'keyed_test.c',
  'ledger_test.c',
  'nearest_test.c',
  'partition_test.c',
)
