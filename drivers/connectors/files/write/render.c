#include "drivers/connectors/files/write/render.h"

#include "dataplane/format/csv.h"

const char *render_extension(const struct schema *schema) {
	switch (schema->content) {
	case CONTENT_BYTES:
		return "";
	case CONTENT_KEY_LINES:
	case CONTENT_LINES:
		return ".txt";
	case CONTENT_JSON_LINES:
		return ".jsonl";
	default:
		return ".csv";
	}
}

static void append_line(struct buffer *out, struct weir_bytes line) {
	buffer_append(out, line.data, line.size);
	buffer_append(out, "\n", 1);
}

typedef void field_writer(struct buffer *out, struct weir_bytes field);

// Without `write_key` the row has one column.
static void append_pair(
	struct buffer *out, field_writer *write_key, struct weir_bytes key,
	field_writer *write_value, struct weir_bytes value) {
	size_t start = out->size;
	if (write_key != NULL) {
		write_key(out, key);
		buffer_append(out, ",", 1);
	}
	write_value(out, value);
	csv_keep_row(out, start);
	buffer_append(out, "\n", 1);
}

void render_header(const struct schema *schema, struct buffer *out) {
	if (schema->content == CONTENT_ROWS) {
		append_line(out, schema->value_name);
	} else if (schema->content == CONTENT_PAIRS || schema->content == CONTENT_OPAQUE) {
		append_pair(
			out, schema->key_kind == KEY_NONE ? NULL : csv_append_field,
			schema->key_name, csv_append_field, schema->value_name);
	}
}

void render_records(
	const struct schema *schema, const struct weir_batch *batch, struct buffer *out) {
	static field_writer *const key_writers[KEY_KIND_COUNT] = {
		[KEY_BINARY] = csv_append_hex, [KEY_TEXT] = csv_append_field};
	for (uint32_t i = 0; i < batch->count; i++) {
		struct weir_record record = weir_batch_at(batch, i);
		struct weir_bytes key = {record.key, record.key_size};
		struct weir_bytes value = {record.value, record.value_size};
		switch (schema->content) {
		case CONTENT_OPAQUE:
			append_pair(out, csv_append_hex, key, csv_append_hex, value);
			break;
		case CONTENT_PAIRS:
			append_pair(
				out, key_writers[schema->key_kind], key, csv_append_field, value);
			break;
		case CONTENT_BYTES:
			buffer_append(out, value.data, value.size);
			break;
		default:
			append_line(out, render_line(schema, record));
		}
	}
}
