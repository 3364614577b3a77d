sources += files('commit.c', 'journal.c', 'open.c', 'options.c', 'folder_overlap.c', 'skip.c')
