// Reads the splits of one task, one after another.
#pragma once

#include "drivers/connectors/files/read/catalog.h"
#include "drivers/connectors/files/read/outbox.h"

struct split {
	const struct input *input;
	uint32_t index; // in the input
	uint32_t id;
	bool resumes;
	struct position position; // if it resumes
};

struct split_reader {
	struct weir_task *task;
	const struct catalog *catalog;
	// The split that was read last, and the row that follows it.
	const struct input *last_input;
	uint32_t last_index;
	uint64_t next_row;
	struct outbox outbox;
};

// Both return 0, WEIR_CLOSED or -1.
// `header` is that of the first CSV file, or NULL if there is none.
int split_describe(struct split_reader *reader, const struct csv_header *header);
// A streamed CSV input is described here, once its header has come.
int split_read(struct split_reader *reader, const struct split *split);
