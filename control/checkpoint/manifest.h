// A completed checkpoint as JSON: the job that took it, and the blobs that each task saved.
// docs/checkpoint-format.md lists the fields. Calls that give JSON give NULL when out of memory.
#pragma once

#include "control/checkpoint/blob.h"
#include "control/job/job.h"

// Shares `facts`, a blob, and `tasks`, which has by stage name an array of what each task saved.
json_t *manifest_new(
	const struct job *job, uint32_t id, uint64_t in_flight_bytes, json_t *facts, json_t *tasks);
// The stages as a manifest records them.
json_t *manifest_stages(const struct job *job);
// Whether the stages' order, parallelism and exchanges are the same. Frames in flight fit only
// then.
bool manifest_has_shape(const json_t *manifest, const struct job *job);

// Notes in a record of the log that every sink has committed the record's checkpoint. The manifest
// is replaced by a copy, as other records may share it.
int manifest_mark_committed(json_t *record, struct weir_error *error);

// The names of the files that it refers to, as an array.
json_t *manifest_files(json_t *manifest);
// Copies its files, checking each, and points it at the copies, whose names hold `token`. A failure
// leaves no copy behind. Blocks.
int manifest_copy(
	json_t *manifest, struct storage *from, struct storage *to, struct blob_name name,
	const char *token, struct weir_error *error);
