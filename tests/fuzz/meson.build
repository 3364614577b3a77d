test_sources += files('seeded_test.c')
fuzz_sources = files('frames.c', 'handshake.c', 'pair.c')

# These link only with clang; see `./run fuzz`.
foreach target : ['frames', 'handshake']
  executable(
    'fuzz-' + target,
    'entry.c',
    fuzz_sources,
    c_args: '-DFUZZ_TARGET=fuzz_' + target,
    link_args: '-fsanitize=fuzzer',
    dependencies: core,
    build_by_default: false,
  )
endforeach
