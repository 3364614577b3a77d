// Works out which of a file's first rows is the header, and how its fields are separated.
#pragma once

#include "drivers/connectors/files/read/csv_scan.h"
#include "drivers/connectors/files/read/parse_config.h"

enum { CSV_COLUMNS_MAX = 65535 };

struct csv_sniff {
	bool sure;    // false if more text could change the answer
	bool found;   // false if there is no row but blank ones
	bool matches; // it has the columns asked for; if not, it is the likeliest row
	bool tied;    // another delimiter fits as well
	uint8_t delimiter;
	uint32_t columns;
	uint32_t title_rows;
	size_t offset;
	uint64_t lines; // before it
};

// `row` is room for CSV_COLUMNS_MAX fields.
struct csv_sniff
csv_sniff(struct text_span text, const struct parse_config *config, struct csv_row *row);
