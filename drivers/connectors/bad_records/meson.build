sources += files('commit.c', 'journal.c', 'open.c', 'options.c', 'overlap.c', 'skip.c')
