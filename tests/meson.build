criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

test_sources = files(
  'support/shell.c',
  'unit/nearest_test.c',
)

executable('port-probe', 'support/port_probe.c', dependencies: core)

tests = executable('weir-tests',
  test_sources,
  c_args: [
    '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
    '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
  ],
  dependencies: [core, criterion],
)
test('weir', tests, args: ['--jobs', '1'], timeout: 900)
