// A blob is a run of bytes in a checkpoint. A JSON reference says which file holds it, and has its
// checksum. A small blob is held in the reference itself, so a checkpoint of little state costs a
// single write.
#pragma once

#include "drivers/storage/storage.h"

#include <jansson.h>

// The format that weir writes. It reads all earlier ones, and a record may refer to older blobs.
#define CHECKPOINT_FORMAT 2

struct blob_writer {
	struct storage *storage;
	char name[STORAGE_NAME_MAX];
	struct buffer small;
	struct upload *upload;
	struct XXH3_state_s *sum;
	uint64_t size;
};

// The name of a data file. Pruning reads the run, epoch and checkpoint back from it.
struct blob_name {
	const char *run;
	uint64_t epoch;
	uint64_t checkpoint;
};

struct blob_writer
blob_writer(struct storage *storage, struct blob_name name, const char *format, ...)
	WEIR_PRINTF(3, 4);
// Whether `file` is a data file of name->run. If so, fills in the rest of `name`.
bool blob_name_parse(const char *file, struct blob_name *name);

// A keyed_sink, whose context is the writer.
int blob_append(void *writer, struct weir_bytes bytes, struct weir_error *error);
// Ends the writer and returns the blob's reference. Pass the result of the appends as `result`: if
// it is negative, this returns NULL.
json_t *blob_finish(struct blob_writer *writer, int result, struct weir_error *error);

// Replaces the content of `into`. A file that is cut short or altered is named, and not returned.
int blob_read(
	struct storage *storage, const json_t *reference, struct buffer *into,
	struct weir_error *error);

// Checks that the reference's file exists and has its size, without reading it if storage can tell.
int blob_check(struct storage *storage, const json_t *reference, struct weir_error *error);

// Calls `visit` for each reference to a file within `tree`, until one returns -1.
int blob_each_file(json_t *tree, int (*visit)(void *context, json_t *reference), void *context);
