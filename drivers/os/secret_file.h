// Files that hold a key or a password.
#pragma once

#include <weir.h>

// Opens it for reading, and returns its descriptor or -1. Refuses a file that is open to other
// users. Its group may read it, as Kubernetes secrets need. `kind` names it in errors.
int secret_file_open(const char *kind, const char *path, struct weir_error *error);
