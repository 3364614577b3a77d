// Keyed state from a disk in a checkpoint: an object with a blob for each of the disk's files.
// All calls block.
#pragma once

#include "control/checkpoint/blob.h"
#include "dataplane/state/cache.h"

// Where a task's entry in a manifest has that object.
#define IMAGE_FIELD "rocksdb"

struct image_writer {
	struct storage *storage;
	struct blob_name name;
	uint32_t stage;
	uint32_t task;
	json_t *earlier; // the files of a complete checkpoint of the same disk and era, or NULL
	// The outcome.
	json_t *files;
	uint64_t size;
	uint64_t written_size;
};

// Stores the image's files, or refers to them where `earlier` has them. The caller frees `files`.
int image_write(
	struct image_writer *writer, const struct cache_image *image, struct weir_error *error);
// Fills a new disk.
int image_read(struct storage *storage, json_t *files, struct disk *disk, struct weir_error *error);
