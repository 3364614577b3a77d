// The files that a `path` names: one file, the files under a folder, or the matches of a glob.
#pragma once

#include "dataplane/base/buffer.h"

#include <time.h>

// Writing to a file, or putting another in its place, changes at least one of these.
struct file_version {
	uint64_t size;
	uint64_t inode;
	struct timespec modified;
	struct timespec changed;
};

struct listed_file {
	char *path;
	const char *name; // the end of `path`, without the folders that may differ between hosts
	bool streamed;
	struct file_version version;
};

struct file_listing {
	struct listed_file *files; // in the order of their names' bytes
	size_t count;
	struct buffer memory;
};

// `lists_all` includes the names that start with an underscore. An empty listing is an error,
// unless the path holds a finished job's _SUCCESS. Free the listing even after an error.
int listing_make(
	struct file_listing *listing, const char *path, bool lists_all, struct weir_error *error);
void listing_free(struct file_listing *listing);
