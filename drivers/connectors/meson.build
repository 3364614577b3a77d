# The connectors that need a library of their own. left_out.c stands in for those that lack it.
rdkafka = dependency('rdkafka', version: '>= 2.0', required: get_option('kafka'), include_type: 'system')
libpq = dependency('libpq', required: get_option('postgres'), include_type: 'system')
libraries += [rdkafka, libpq]
configure_file(
  output: 'built.h',
  configuration: {'BUILT_KAFKA': rdkafka.found(), 'BUILT_POSTGRES': libpq.found()},
)

if rdkafka.found()
  sources += files(
    'kafka/client.c',
    'kafka/courier.c',
    'kafka/decoder.c',
    'kafka/partitions.c',
    'kafka/producer.c',
    'kafka/read_kafka.c',
    'kafka/scout.c',
    'kafka/write_kafka.c',
  )
endif
if libpq.found()
  sources += files(
    'postgres/delivery.c',
    'postgres/marker.c',
    'postgres/rows.c',
    'postgres/session.c',
    'postgres/table.c',
    'postgres/write_postgres.c',
  )
endif
