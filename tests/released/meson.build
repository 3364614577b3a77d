test_sources += files('restore_test.c')
