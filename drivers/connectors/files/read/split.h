// Reads the splits of one task, one after another.
#pragma once

#include "drivers/connectors/files/read/batcher.h"
#include "drivers/connectors/files/read/catalog.h"

// The position at which a split resumes. It is stored in checkpoints as it is, so little-endian.
struct split_position {
	uint64_t offset;
	uint64_t lines; // before it; only right in a file's first split
};

#define SPLIT_DONE UINT64_MAX

struct file_split {
	const struct catalog_input *input;
	uint32_t index; // in the input
	uint32_t id;
	bool resumes;
	struct split_position position; // if it resumes
};

struct split_reader {
	struct weir_task *task;
	const struct catalog *catalog;
	struct bad_records *bad_records;
	bool skips; // bad records
	// The split that was read last, and the row that follows it.
	const struct catalog_input *last_input;
	uint32_t last_index;
	uint64_t next_row;
	struct batcher batcher;
};

// Returns 0, WEIR_CLOSED or -1. For CSV from a pipe, this also sends the schema after the header.
int split_read(struct split_reader *reader, const struct file_split *split);
