sources += files(
  'earlier_output.c',
  'loader.c',
  'login.c',
  'marker.c',
  'rows.c',
  'session.c',
  'table.c',
  'write_postgres.c',
)
