sources += files(
  'bulk.c',
  'client.c',
  'commit_marker.c',
  'documents.c',
  'index.c',
  'operator.c',
  'rollover.c',
  'writer.c',
)
