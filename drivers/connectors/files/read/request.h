// What a source of text asks of each row: its options, and what the graph says of its values.
#pragma once

#include "drivers/connectors/files/read/csv_scan.h"
#include "drivers/connectors/files/read/number.h"

// In the order of the option's choices.
enum format { FORMAT_LINES, FORMAT_CSV, FORMAT_JSONL, FORMAT_BYTES };

enum value_use {
	VALUE_UNUSED,
	VALUE_ROW,
	VALUE_TEXT,
	VALUE_NUMBER,
};

struct request {
	enum format format;
	const char *key;      // as the user wrote it, or NULL
	const char *value;    // the same
	uint32_t key_field;   // for `lines`: from 1; 0 for none
	uint32_t value_field; // the same
	enum value_use value_use;
	bool marks_nulls;
	bool has_first_rules; // see struct stage_flags
	uint8_t delimiter;    // 0 if not given
	enum decimal_mark mark;
	enum csv_quoting quoting;
	uint32_t record_max; // of a row as it is in the input
};

// The choices of the options `format` and `decimal`.
extern const char *const format_names[];
extern const char *const decimal_mark_names[];

// In `prepare`.
void request_start(struct request *request, struct weir_stage *stage);
int request_read_delimiter(
	struct request *request, const struct weir_stage *stage, struct weir_error *error);
// In `inspect`; the second once the format is known.
int request_choose_value_use(
	struct request *request, const struct weir_stage *stage, struct weir_error *error);
int request_number_fields(
	struct request *request, const struct weir_stage *stage, struct weir_error *error);

struct csv_header;

// Appends the description of the records. Appends nothing for whole CSV rows without a header.
int request_encode_description(
	const struct request *request, const struct csv_header *header, struct buffer *bytes,
	struct weir_error *error);
// Tells the next stages what the records hold. Whole CSV rows without a header are left
// undescribed. Returns 0, WEIR_CLOSED or -1.
int request_describe(
	const struct request *request, const struct csv_header *header,
	struct weir_endpoint *endpoint, struct weir_error *error);

// The decimal mark for input that has not been sampled.
static inline enum decimal_mark default_mark(const struct request *request, uint8_t delimiter) {
	if (request->mark != MARK_AUTO)
		return request->mark;
	bool presumes_point =
		request->has_first_rules ? delimiter != ';' : suggests_point(delimiter);
	return presumes_point ? MARK_LIKELY_POINT : MARK_UNKNOWN;
}

static inline bool can_delimit(uint8_t byte) {
	return byte != 0 && byte < 0x80 && byte != '"' && byte != '\n' && byte != '\r';
}

// Without a key or a value, a line travels once, as the key.
static inline bool line_is_key_only(const struct request *request) {
	return request->format == FORMAT_LINES && request->key == NULL && request->value == NULL;
}

static inline int refuse_long_row(const struct request *request, struct weir_error *error) {
	return weir_fail(
		error, "the row is longer than records.max-size (%u bytes)%s", request->record_max,
		request->format == FORMAT_CSV ? ", or a quote is not closed" : "");
}
