test_sources += files('shell.c')
