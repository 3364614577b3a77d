sources += files(
  'dispatch.c',
  'endpoint.c',
  'lent_frames.c',
  'registry.c',
  'send.c',
  'sink.c',
  'source.c',
  'transfer.c',
  'waiting.c',
)
