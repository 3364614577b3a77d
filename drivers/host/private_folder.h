// Where a user's sockets live: a folder that only that user can enter. It is not under
// XDG_RUNTIME_DIR, which a service and a login of the same user do not share.
#pragma once

#include <weir.h>

#define PRIVATE_FOLDER_SIZE 32

// Makes the folder if need be, and gives its path, which is the same in every user namespace that
// shares /tmp.
int private_folder(char path[PRIVATE_FOLDER_SIZE], struct weir_error *error);
