base_sources = files(
  'buffer.c',
  'error.c',
  'histogram.c',
  'invariant.c',
  'log.c',
  'nearest.c',
)
