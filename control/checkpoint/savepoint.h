// A savepoint is an aligned checkpoint copied into a folder, or S3 prefix, of its own. All calls
// block.
#pragma once

#include "control/checkpoint/checkpoint_log.h"

// Copies the checkpoint of the checkpoint log's last record to `path`, which must not hold a
// savepoint.
int savepoint_export(const struct checkpoint_log *log, const char *path, struct weir_error *error);

// Reads the record at `path`: a savepoint's folder, or a retained record in a checkpoint log.
// Even after an error, the caller frees the record and `*storage`, which has the record's files.
int savepoint_open(
	const char *path, struct storage **storage, struct log_record *record,
	struct weir_error *error);
