// A number is written five bits to a character, lowest first. Its last character comes from one run
// of 32 and the others from another, neither of which JSON escapes.
#include "control/metrics/reading.h"

#include "control/base/json.h"

#include <stdlib.h>

#define DIGIT_BITS 5
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)
#define DIGITS_MAX 13
#define LAST_DIGIT '0'
#define MORE_DIGIT '^'

const uint32_t table_columns[TABLES] = {
	[TABLE_TASKS] = TASK_COLUMNS,     [TABLE_EDGES] = EDGE_COLUMNS,
	[TABLE_WORKERS] = WORKER_COLUMNS, [TABLE_LINKS] = LINK_COLUMNS,
	[TABLE_INPUTS] = INPUT_COLUMNS,   [TABLE_OUTPUTS] = OUTPUT_COLUMNS,
};

const char *const drop_names[DROP_REASON_COUNT] = {
#define X(id, name) name,
	DROP_REASONS(X)
#undef X
};

void reading_put_row(struct buffer *text, enum table table, const uint64_t *row) {
	uint8_t *at = buffer_extend(text, table_columns[table] * DIGITS_MAX);
	if (at == NULL)
		return;
	for (uint32_t column = 0; column < table_columns[table]; column++) {
		uint64_t value = row[column];
		for (; value > DIGIT_MASK; value >>= DIGIT_BITS)
			*at++ = MORE_DIGIT + (value & DIGIT_MASK);
		*at++ = LAST_DIGIT + value;
	}
	text->size = at - text->data;
}

json_t *reading_pack(struct buffer texts[TABLES]) {
	json_t *tables = json_array();
	for (struct buffer *text = texts; text < texts + TABLES; text++) {
		const char *digits = text->size > 0 ? (const char *)text->data : "";
		if (text->failed ||
		    json_array_append_new(tables, json_stringn_nocheck(digits, text->size)) < 0)
			json_replace(&tables, NULL);
		buffer_free(text);
	}
	return tables;
}

static size_t count_numbers(const json_t *text) {
	const char *digits = json_string_value(text);
	size_t size = json_string_length(text);
	size_t count = 0;
	for (size_t i = 0; i < size; i++)
		count += digits[i] < MORE_DIGIT;
	return count;
}

// Returns the end of what it wrote.
static uint64_t *decode_numbers(const json_t *text, uint64_t *to) {
	const char *digits = json_string_value(text);
	size_t size = json_string_length(text);
	uint64_t value = 0;
	unsigned shift = 0;
	for (size_t i = 0; i < size; i++) {
		bool last = digits[i] < MORE_DIGIT;
		uint64_t digit = (digits[i] - (last ? LAST_DIGIT : MORE_DIGIT)) & DIGIT_MASK;
		value |= digit << shift % 64;
		shift += DIGIT_BITS;
		if (last) {
			*to++ = value;
			value = shift = 0;
		}
	}
	return to;
}

struct reading *reading_decode(const json_t *message) {
	const json_t *tables = json_object_get(message, "tables");
	struct reading head = {
		1, integer_at(message, "time"), integer_at(message, "triggered"),
		json_object_get(message, "hot_keys"), json_object_get(message, "nic")};
	size_t cells = 0;
	for (int table = 0; table < TABLES; table++) {
		size_t count = count_numbers(json_array_get(tables, table));
		if (count % table_columns[table] != 0)
			return NULL;
		head.rows[table] = count / table_columns[table];
		cells += count;
	}
	struct reading *reading = malloc(sizeof(*reading) + cells * sizeof(uint64_t));
	if (reading == NULL)
		return NULL;
	*reading = head;
	json_incref(reading->hot_keys);
	json_incref(reading->nic);
	uint64_t *to = reading->cells;
	for (int table = 0; table < TABLES; table++) {
		reading->tables[table] = to;
		to = decode_numbers(json_array_get(tables, table), to);
	}
	return reading;
}

struct reading *reading_hold(struct reading *reading) {
	if (reading != NULL)
		reading->references++;
	return reading;
}

void reading_release(struct reading *reading) {
	if (reading == NULL || --reading->references > 0)
		return;
	json_decref(reading->hot_keys);
	json_decref(reading->nic);
	free(reading);
}
