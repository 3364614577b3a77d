executable('tcp-exchange', 'tcp.c', dependencies: core)
executable('bare-exchange', 'bare.c', dependencies: core)
