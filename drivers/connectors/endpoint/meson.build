sources += files(
  'crate.c',
  'dispatch.c',
  'dock.c',
  'endpoint.c',
  'send.c',
  'sink.c',
  'slabs.c',
  'source.c',
  'waiting.c',
)
