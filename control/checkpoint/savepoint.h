// A savepoint is an aligned checkpoint copied into a folder, or S3 prefix, of its own. All calls
// block.
#pragma once

#include "control/checkpoint/checkpoint_log.h"

// Copies the checkpoint of the checkpoint log's last record to `path`, which must not hold a
// savepoint.
int savepoint_export(
	const struct checkpoint_log *checkpoint_log, const char *path, struct weir_error *error);

// Reads the record at `path`: a savepoint's folder, or a retained record in a checkpoint log.
// The caller frees `*storage`, which has the record's files, even after an error.
json_t *savepoint_open(const char *path, struct storage **storage, struct weir_error *error);
