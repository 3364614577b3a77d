sources += files(
  'committer.c',
  'marker_rules.c',
  'write_ahead_log.c',
)
