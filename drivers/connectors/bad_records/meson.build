sources += files('commit.c', 'entry.c', 'journal.c', 'open.c', 'options.c', 'overlap.c', 'skip.c')
