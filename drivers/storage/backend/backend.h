// Where checkpoints are kept: named objects that are written once. Names are "folder/file". Calls
// may block, and may come from several threads at once.
#pragma once

#include "dataplane/base/buffer.h"

#define STORAGE_NAME_MAX 128
// `claim` returns STORAGE_TAKEN if the object exists. `read` and `size` return STORAGE_MISSING if
// it does not. They fill in the error in both cases.
#define STORAGE_TAKEN 1
#define STORAGE_MISSING 1

struct storage;
struct upload;

typedef void storage_visitor(void *context, const char *name);

struct storage_ops {
	struct upload *(*create)(
		struct storage *storage, const char *name, struct weir_error *error);
	int (*append)(struct upload *upload, struct weir_bytes bytes, struct weir_error *error);
	// Both end the upload. After `finish` succeeds, the object survives a power cut.
	int (*finish)(struct upload *upload, struct weir_error *error);
	void (*abandon)(struct upload *upload);
	// Creates the object atomically and durably, unless it exists. After a failure it may still
	// have been created.
	int (*claim)(
		struct storage *storage, const char *name, struct weir_bytes bytes,
		struct weir_error *error);
	// Appends the whole object to `into`.
	int (*read)(
		struct storage *storage, const char *name, struct buffer *into,
		struct weir_error *error);
	// Visits each object in the folder, by its full name. A missing folder is empty. Unless
	// `after` is NULL, it may leave out the names that sort up to that one.
	int (*list)(
		struct storage *storage, const char *folder, const char *after,
		storage_visitor *visit, void *context, struct weir_error *error);
	void (*remove)(struct storage *storage, const char *name);
	void (*free)(struct storage *storage);

	// Gives an object's size. It also makes a network file system drop any cached lookup that
	// said that one of the object's folders does not exist.
	int (*size)(
		struct storage *storage, const char *name, uint64_t *size,
		struct weir_error *error);
	// For a location that holds only checkpoints: creates it, or takes other users' access to
	// its existing files away. New objects are always private.
	int (*protect)(struct storage *storage, struct weir_error *error);
};

struct storage {
	const struct storage_ops *ops;
	const char *location; // for messages
};

// Objects as files under `path`, which is made when first written to.
struct storage *folder_storage_new(const char *path, struct weir_error *error);
