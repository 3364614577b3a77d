sources += files(
  'committer.c',
  'marker_rules.c',
  'write_ahead.c',
)
