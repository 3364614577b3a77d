if libpq.found()
  test_sources += files('modes_test.c')
endif
if libpq.found() and rdkafka.found() and rocksdb.found()
  server_test_sources += files('kafka_test.c')
endif
