sources += files(
  'job/operators.c',
)
