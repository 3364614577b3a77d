# What a build with -Db_sanitize adds. No file of the product knows about sanitizers.
add_project_arguments('-fno-sanitize-recover=all', '-fno-omit-frame-pointer', language: 'c')

if get_option('b_sanitize').contains('thread')
  # DPDK's inline rings and locks then use the compiler's atomics, as they do on Arm.
  add_project_arguments(
    '-DRTE_USE_C11_MEM_MODEL',
    '-DRTE_FORCE_INTRINSICS',
    '-I' + meson.current_source_dir() / 'thread',
    language: 'c',
  )
  # A clone is chosen at load time, by instrumented code, before the sanitizer has started.
  add_project_arguments('-Dtarget_clones(...)=noinline', language: 'c')
  sources += files('thread/c11.c', 'thread/join.c', 'thread/mempool.c')
  libraries += declare_dependency(
    link_args: [
      '-Wl,--undefined=thrd_create',
      '-Wl,--wrap=pthread_clockjoin_np',
      '-Wl,--wrap=rte_mempool_set_ops_byname',
    ],
  )
elif get_option('b_sanitize').contains('address')
  sources += files('leaks.c')
  libraries += declare_dependency(link_args: ['-Wl,--wrap=_exit', '-Wl,--wrap=pools_in_use'])
endif
