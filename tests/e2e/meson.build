test_sources += files('scenarios_test.c')
