test_sources += files('edits_test.c', 'seeded_test.c')
fuzz_sources = files('checkpoint.c', 'edit.c', 'frames.c', 'job_file.c', 'handshake.c', 'pair.c')

# These link only with clang; see `./run fuzz`.
foreach target : ['frames', 'handshake', 'job_file', 'checkpoint']
  executable(
    'fuzz-' + target,
    'entry.c',
    fuzz_sources,
    c_args: [
      '-DFUZZ_TARGET=fuzz_' + target,
      '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
    ],
    link_args: '-fsanitize=fuzzer',
    dependencies: core,
    build_by_default: false,
  )
endforeach
