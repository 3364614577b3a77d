// How a text source parses its rows. This comes from its options, and from what later stages do
// with the values.
#pragma once

#include "drivers/connectors/files/read/csv_scan.h"
#include "drivers/connectors/files/read/local_number.h"

// In the order of the option's choices.
enum format { FORMAT_LINES, FORMAT_CSV, FORMAT_JSONL, FORMAT_BYTES };

enum value_use {
	VALUE_UNUSED,
	VALUE_ROW,
	VALUE_TEXT,
	VALUE_NUMBER,
};

struct parse_config {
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
void config_start(struct parse_config *config, struct weir_stage *stage);
int config_read_delimiter(
	struct parse_config *config, const struct weir_stage *stage, struct weir_error *error);
// Call these in `inspect`. The second needs the format to be known.
int config_choose_value_use(
	struct parse_config *config, const struct weir_stage *stage, struct weir_error *error);
int config_number_fields(
	struct parse_config *config, const struct weir_stage *stage, struct weir_error *error);

struct csv_header;

// Appends the schema of the records. Appends nothing for whole CSV rows without a header.
int config_encode_schema(
	const struct parse_config *config, const struct csv_header *header, struct buffer *bytes,
	struct weir_error *error);

// The decimal mark for input that has not been sampled.
static inline enum decimal_mark default_mark(const struct parse_config *config, uint8_t delimiter) {
	if (config->mark != MARK_AUTO)
		return config->mark;
	bool presumes_point =
		config->has_first_rules ? delimiter != ';' : suggests_point(delimiter);
	return presumes_point ? MARK_LIKELY_POINT : MARK_UNKNOWN;
}

static inline bool can_delimit(uint8_t byte) {
	return byte != 0 && byte < 0x80 && byte != '"' && byte != '\n' && byte != '\r';
}

// Without the options `key` and `value`, the whole line is the key and the value is empty.
static inline bool line_is_key_only(const struct parse_config *config) {
	return config->format == FORMAT_LINES && config->key == NULL && config->value == NULL;
}

static inline int refuse_long_row(const struct parse_config *config, struct weir_error *error) {
	return weir_fail(
		error, "the row is longer than records.max-size (%u bytes)%s", config->record_max,
		config->format == FORMAT_CSV ? ", or a quote is not closed" : "");
}
