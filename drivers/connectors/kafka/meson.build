sources += files(
  'client.c',
  'courier.c',
  'decoder.c',
  'partitions.c',
  'producer.c',
  'read_kafka.c',
  'scout.c',
  'write_kafka.c',
)
