message_sources = files(
  'counters.c',
  'incoming.c',
  'outgoing.c',
  'peers.c',
  'stream_node.c',
)
