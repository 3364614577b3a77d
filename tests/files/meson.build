test_sources += files(
  'aggregation_test.c',
  'bad_records_test.c',
  'csv_scan_test.c',
  'folder_test.c',
  'formats_test.c',
  'jobs_test.c',
  'number_test.c',
  'read_test.c',
  'restore_test.c',
  'totals_test.c',
  'write_test.c',
)
