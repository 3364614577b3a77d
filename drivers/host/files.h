// Steps that all who write files need. Each returns 0, or -1 with errno set.
#pragma once

#include <weir.h>

// Fails with "cannot VERB PATH" and errno's text. Returns -1.
int file_fail(struct weir_error *error, const char *verb, const char *path);

// To a descriptor that blocks.
int write_all(int fd, struct weir_bytes bytes);
// Makes the entry of `path` in its folder survive a power cut.
int sync_entry(const char *path);
// Creates the folder and those above it that are missing, and syncs their entries. Another thread
// or process may be doing the same.
int make_folders(const char *path);
// The same for the folder that `path` is in.
int make_folders_above(const char *path);
