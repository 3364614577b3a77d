sources += files(
  'base/buffer.c',
  'base/error.c',
  'base/log.c',
  'base/nearest.c',
  'graph/stage.c',
  'port/arp.c',
  'port/ethernet.c',
  'port/ethernet_receive.c',
)
