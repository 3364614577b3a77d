test_sources += files('postgres_test.c')
