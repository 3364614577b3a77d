test_sources += files('need_rocksdb.c', 'shell.c')
