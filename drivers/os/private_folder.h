// Where a user's sockets live: a folder that only that user can enter. It is in the first of these
// places that can be written: /tmp, $TMPDIR, $XDG_RUNTIME_DIR and /dev/shm. /tmp comes first
// because a service and a login of the same user do not share their environment.
#pragma once

#include <weir.h>

#define PRIVATE_FOLDER_PLACES 4

// A zeroed struct counts as closed.
struct private_folder {
	// Short enough for a socket's address, and free of wildcards. Outside /tmp it goes through
	// `fd`, and so is valid only in this process and until the folder is closed.
	char path[32];
	int fd;
};

// Makes the folder if need be. It is the same one in every user namespace that shares the place.
int private_folder_open(struct private_folder *folder, struct weir_error *error);
// Opens the folder in one place, and returns false if there is none.
bool private_folder_find(struct private_folder *folder, unsigned place);
void private_folder_close(struct private_folder *folder);
