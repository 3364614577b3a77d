test_sources += files(
  'hosts_test.c',
  'limits_test.c',
  'messages_test.c',
  'nodes_test.c',
  'peers_test.c',
  'support.c',
)
