test_sources += files('edits_test.c', 'seeded_test.c', 'streams_test.c', 'text_test.c')
fuzz_sources = files('checkpoint.c', 'edit.c', 'frames.c', 'job_file.c', 'handshake.c', 'pair.c')
fuzz_sources += files('csv.c', 'jsonl.c', 'rig.c', 'streams.c', 'text.c')

# These link only with clang; see `./run fuzz`.
foreach target : ['frames', 'handshake', 'streams', 'job_file', 'checkpoint', 'csv', 'jsonl']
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
