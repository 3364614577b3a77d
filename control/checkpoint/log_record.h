// A record of the checkpoint log, which is also what a savepoint stores. docs/checkpoint-format.md
// explains the fields.
#pragma once

#include "control/checkpoint/manifest.h"

// A run is one life of a job, from a first start through all recoveries and resumes.
struct logged_run {
	char id[17];     // empty until a run has entered the log
	char origin[64]; // identifies the savepoint that the run started from, if any
	uint64_t restarts;
	uint64_t first_slot; // the run prunes no record before this one
};

// A zeroed record stands for an empty log.
struct log_record {
	const char *job;
	uint64_t epoch;
	char token[17]; // of the coordinator that wrote it
	struct logged_run run;
	struct manifest checkpoint;
	json_t *retained;
	json_t *history;
	bool finished;
	json_t *outputs;
	json_t *samples;
	// The encoded record, which the pointers above point into. Releasing it frees the record.
	json_t *json;
};

// Validates `json` and takes it, also on failure. It replaces what `record` held. NULL stands for
// a failed allocation.
int record_from_json(struct log_record *record, json_t *json, struct weir_error *error);
// Makes `record` a copy of `from` that keeps its own references. The two may be the same, which
// brings `json` up to date with changed members.
int record_set(struct log_record *record, const struct log_record *from, struct weir_error *error);

// Store and load a record with a heading and a checksum. They block, and return as
// storage_ops.claim and .read do.
int record_write(
	struct storage *storage, const char *name, const json_t *record, struct weir_error *error);
int record_read(
	struct storage *storage, const char *name, struct log_record *record,
	struct weir_error *error);
