executable('tcp-exchange', 'tcp.c', dependencies: core)
executable('cache-line', 'cache_line.c', dependencies: core)
executable('bare-exchange', 'bare.c', dependencies: core)

zeromq = dependency('libzmq', required: false)
if zeromq.found()
  executable('zeromq-exchange', 'zeromq.c', dependencies: [core, zeromq])
endif
