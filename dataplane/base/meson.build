base_sources = files(
  'buffer.c',
  'error.c',
  'histogram.c',
  'id_table.c',
  'invariant.c',
  'log.c',
  'nearest.c',
)
