test_sources += files(
  'file_test.c',
  'flink_test.c',
  'graph_test.c',
  'jobs.c',
  'key_file_test.c',
  'nodes_test.c',
  'options_test.c',
  'settings_test.c',
  'value_test.c',
)
