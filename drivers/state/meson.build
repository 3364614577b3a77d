rocksdb = dependency('rocksdb', version: '>= 7.8', required: get_option('rocksdb'))
if rocksdb.found()
  libraries += rocksdb
  sources += files('database.c', 'rocksdb.c', 'workspace.c')
else
  sources += files('absent.c')
endif
