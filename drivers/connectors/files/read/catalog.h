// A read-file stage's inputs on this host, as `inspect` found them. Tasks only read it.
#pragma once

#include "drivers/connectors/bad_records/bad_records.h"
#include "drivers/connectors/files/read/decimal_sample.h"
#include "drivers/connectors/files/read/listing.h"

struct catalog_input {
	struct input_file file;
	struct csv_header header; // for CSV, unless streamed
	struct mark_sample sample;
	enum decimal_mark mark; // the config's, unless a sample is needed
	uint32_t split_count;   // split N has the rows that start in the Nth `split_size` bytes
};

struct catalog {
	struct bad_records_stage bad_records; // must be first
	struct parse_config config;
	struct file_listing listing;
	struct catalog_input *inputs; // one for each listed file
	uint64_t split_size;
	uint32_t split_count;
	const struct csv_header *first_header; // NULL if no file has one
};

// The catalog's config must have been filled in from the options. This completes it.
int catalog_build(struct catalog *catalog, struct weir_stage *stage, struct weir_error *error);
// Rejects a `key` or `value` that no JSON object in the input has. Single objects may lack it. The
// search usually ends at the first object.
int catalog_check_members(
	const struct catalog *catalog, const struct weir_stage *stage, struct weir_error *error);
void catalog_free(struct catalog *catalog);

// Whether each node reads its own files.
bool files_are_local(const struct weir_stage *stage);
const char *input_label(const struct catalog_input *input);
// Reads the header from a new buffer of the input, with errors that name the file and line.
// Returns 0, WEIR_CLOSED or -1.
int input_read_header(
	const struct catalog_input *input, const struct weir_stage *stage,
	const struct parse_config *config, struct read_buffer *buffer, struct csv_header *header);
