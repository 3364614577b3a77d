// Turns records into COPY's text format, with commas between fields and nothing for NULL. Unlike
// CSV it has one line for each row, and no value that reads as the end of the data.
#pragma once

#include "dataplane/format/description.h"

#define COPY_OPTIONS "(DELIMITER ',', NULL '')"

// Appends the columns' names, each with a NUL. A whole line is one column, "line".
int rows_name_columns(
	const struct description *description, struct buffer *names, struct weir_error *error);
// `scratch` is kept between calls. Memory that runs out shows in one of the two buffers.
void rows_append(
	const struct description *description, const struct weir_batch *batch,
	struct buffer *scratch, struct buffer *rows);
// Line `number`, from 1; empty if there is none.
struct weir_bytes rows_line(struct weir_bytes rows, uint64_t number);
