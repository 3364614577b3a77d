// A read-file stage's inputs on this host, as `inspect` found them. Tasks only read it.
#pragma once

#include "drivers/connectors/bad_records/bad_records.h"
#include "drivers/connectors/files/read/evidence.h"
#include "drivers/connectors/files/read/listing.h"

struct input {
	struct origin origin;
	struct csv_header header; // for CSV, unless streamed
	struct mark_evidence evidence;
	enum decimal_mark mark; // the request's, unless evidence is needed
	uint32_t split_count;   // split N has the rows that start in the Nth `split_size` bytes
};

struct catalog {
	struct bad_records_stage bad_records; // must be first
	struct request request;
	struct file_listing listing;
	struct input *inputs; // one for each listed file
	uint64_t split_size;
	uint32_t split_count;
	const struct csv_header *first_header; // NULL if no file has one
};

// The request comes filled in from the options alone, and is completed here.
int catalog_build(struct catalog *catalog, struct weir_stage *stage, struct weir_error *error);
// Any JSON object may lack a member, but one that all lack is rejected. This usually ends at the
// first object.
int catalog_check_members(
	const struct catalog *catalog, const struct weir_stage *stage, struct weir_error *error);
void catalog_free(struct catalog *catalog);

const char *input_label(const struct input *input);
// Reads the header from a new window of the input, with errors that name the file and line.
// Returns 0, WEIR_CLOSED or -1.
int input_read_header(
	const struct input *input, const struct weir_stage *stage, const struct request *request,
	struct window *window, struct csv_header *header);
