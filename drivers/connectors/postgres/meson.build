sources += files(
  'delivery.c',
  'marker.c',
  'rows.c',
  'session.c',
  'table.c',
  'write_postgres.c',
)
