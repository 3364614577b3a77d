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

struct listed {
	char *path;
	const char *name; // the end of `path`, without the folders that may differ between hosts
	bool streamed;
	struct file_version version;
};

struct file_listing {
	struct listed *files; // in the order of their names' bytes
	size_t count;
	struct buffer memory;
};

// Only the output of a job that finished may be empty. Free the listing in any case.
int listing_make(struct file_listing *listing, const char *path, struct weir_error *error);
void listing_free(struct file_listing *listing);
