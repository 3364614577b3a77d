server_test_sources += files('broker_test.c')
if libpq.found()
  test_sources += files('pipeline_test.c')
endif
