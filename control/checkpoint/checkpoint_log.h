// The checkpoint log: numbered records in checkpoint storage. The last record describes the job's
// whole durable state. A record's number is called its slot.
//
// Claiming an epoch and completing a checkpoint both mean creating the next record, which storage
// lets only one writer do. So a coordinator that has been replaced finds out before it commits.
// All calls block. docs/checkpoint-format.md lists a record's fields.
#pragma once

#include "control/checkpoint/log_record.h"

#define CHECKPOINT_LOG_FENCED 1
#define CHECKPOINT_LOG_DAMAGED 2

struct checkpoint_log {
	struct storage *storage;
	uint64_t slot;            // of the last record; 0 if there is none
	struct log_record record; // the last one that is known to have been written
	uint64_t record_slot;
	uint64_t pruned_slot; // no record up to this one is left to prune
	char token[17];       // marks this coordinator's records
	json_t *listing; // the data files that checkpoint_log_check_files saw, for the next pruning
};

// The job's place in checkpoint.dir, which must be set.
struct storage *checkpoint_log_storage_open(const struct job *job, struct weir_error *error);

// Reads the last record. A damaged one is an error: an older one would repeat committed output.
int checkpoint_log_load(struct checkpoint_log *log, struct weir_error *error);
// Writes a copy of `record` with this log's token. Returns 0, CHECKPOINT_LOG_FENCED, or -1, after
// which the record may exist all the same.
int checkpoint_log_append(
	struct checkpoint_log *log, struct log_record record, struct weir_error *error);
// Returns the older checkpoints that the next record lists as `retained`, if `count` checkpoints
// are to be kept in all.
json_t *checkpoint_log_next_retained(const struct checkpoint_log *log, size_t count);
// Returns 0 if all the files that the manifest needs are there, CHECKPOINT_LOG_DAMAGED with the
// name of one that is not, CHECKPOINT_LOG_FENCED, or -1. It takes one listing, which the next
// pruning uses again. If `thorough`, it also compares sizes where that takes no download.
int checkpoint_log_check_files(
	struct checkpoint_log *log, const struct manifest *manifest, bool thorough,
	struct weir_error *error);
// Removes the run's records and files, up to this checkpoint's, that the last record does not need.
void checkpoint_log_prune(struct checkpoint_log *log, uint64_t checkpoint);

// Proves that storage refuses to create the last record a second time.
int checkpoint_log_check_exclusive(const struct checkpoint_log *log, struct weir_error *error);
// Proves that this node sees the record that the coordinator wrote with `token`. If that is NULL,
// any record from `slot` on will do, as a running job may have pruned that one.
int checkpoint_log_check_shared(
	struct storage *storage, uint64_t slot, const char *token, struct weir_error *error);
