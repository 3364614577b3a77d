# Linked with the whole transport and nothing else, so a call into the rest of weir cannot build.
test(
  'transport',
  executable(
    'transport-tests',
    'network.c',
    'stream_test.c',
    link_whole: transport,
    include_directories: includes,
    dependencies: [transport_libraries, criterion],
  ),
  args: ['--jobs', '1'],
)
