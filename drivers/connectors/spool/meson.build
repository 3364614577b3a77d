sources += files(
  'retry.c',
  'spool.c',
)
