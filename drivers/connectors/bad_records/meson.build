sources += files('bad_records.c', 'entry.c', 'journal.c', 'options.c', 'overlap.c')
