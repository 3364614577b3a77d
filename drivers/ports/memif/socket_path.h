// The path of a memif job's Unix socket, in a folder that only the user can enter, and a lock file
// that keeps a second copy of the same node from using it.
#pragma once

#include "drivers/os/private_folder.h"

struct socket_path {
	struct private_folder folder;
	char socket[100];
	char lock[112];
	int lock_fd; // locked while this node runs, so a crash frees it
};

// Fails if this node of the job is running already. The server removes a socket left by a crash.
int socket_path_lock(
	struct socket_path *path, const char *identity, bool server, struct weir_error *error);
void socket_path_unlock(struct socket_path *path);
