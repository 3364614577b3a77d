// Who may use the files and folders that hold checkpoints or bad records: their owner alone,
// whatever the umask.
//
// The exception is a folder that has been set up for sharing, with the set-group-ID bit and write
// permission for its group. What is made in it is open to that group too.
#pragma once

#include <sys/types.h>
#include <weir.h>

// These two return -1 with errno set. The first returns a descriptor for writing, and empties an
// existing file.
int create_private_file(const char *path);
// Leaves an existing folder as it is. Missing folders above it follow the umask.
int make_private_folder(const char *path);
// For a file that has been created with mode 0600: opens it to the group if its folder is shared.
void share_private_file(int fd, const char *folder);

// Removes the permissions that the rule above forbids from a job's folder, and from everything
// under its `log` and `data`.
int make_tree_private(const char *path, struct weir_error *error);

// Reads up to `capacity` bytes of a key or password file, and returns how many or -1. Refuses a
// file that is open to other users. Its group may read it, as Kubernetes secrets need. `kind` names
// it in errors.
ssize_t secret_file_read(
	const char *kind, const char *path, char *text, size_t capacity, struct weir_error *error);
