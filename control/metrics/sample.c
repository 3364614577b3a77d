// On the control channel, a sample is the row count of each table, then all cells, then the details
// as JSON text. Most cells are small, so each is an unsigned LEB128 varint.
#include "control/metrics/sample.h"

#include <stdlib.h>

#define VARINT_BITS 7
#define VARINT_MORE 0x80

const uint32_t table_columns[TABLES] = {
	[TABLE_NODE] = NODE_COLUMNS,    [TABLE_TASKS] = TASK_COLUMNS,
	[TABLE_EDGES] = EDGE_COLUMNS,   [TABLE_WORKERS] = WORKER_COLUMNS,
	[TABLE_LINKS] = LINK_COLUMNS,   [TABLE_HOT_KEYS] = KEY_COLUMNS,
	[TABLE_INPUTS] = INPUT_COLUMNS, [TABLE_OUTPUTS] = OUTPUT_COLUMNS,
};

#define DROP_NAME(id, name) name,
const char *const drop_names[DROP_REASON_COUNT] = {DROP_REASONS(DROP_NAME)};

static size_t count_cells(const uint32_t *rows, int tables) {
	size_t count = 0;
	for (int table = 0; table < tables; table++)
		count += (size_t)rows[table] * table_columns[table];
	return count;
}

struct sample *sample_new(const uint32_t rows[TABLES]) {
	size_t cells = count_cells(rows, TABLES);
	struct sample *sample = calloc(1, sizeof(*sample) + cells * sizeof(uint64_t));
	if (sample == NULL)
		return NULL;
	sample->cell_count = cells;
	for (int table = 0; table < TABLES; table++) {
		sample->rows[table] = rows[table];
		sample->tables[table] = sample->cells + count_cells(rows, table);
	}
	return sample_hold(sample);
}

struct sample *sample_hold(struct sample *sample) {
	if (sample != NULL)
		sample->references++;
	return sample;
}

void sample_release(struct sample *sample) {
	if (sample == NULL || --sample->references > 0)
		return;
	json_decref(sample->details);
	free(sample);
}

uint64_t sample_sum(const struct sample *sample, enum sample_table table, uint32_t column) {
	uint64_t sum = 0;
	for (uint32_t row = 0; sample_row(sample, table, row) != NULL; row++)
		sum += sample_row(sample, table, row)[column];
	return sum;
}

static void put_varints(struct buffer *message, const uint64_t *values, size_t count) {
	uint8_t *at = buffer_extend(message, count * (64 / VARINT_BITS + 1));
	for (size_t i = 0; at != NULL && i < count; i++) {
		uint64_t value = values[i];
		for (; value >= VARINT_MORE; value >>= VARINT_BITS)
			*at++ = value | VARINT_MORE;
		*at++ = value;
		message->size = at - message->data;
	}
}

static bool take_varint(struct weir_bytes *message, uint64_t *value) {
	*value = 0;
	const uint8_t *byte = NULL;
	for (int shift = 0; shift < 64 && (byte = bytes_take(message, 1)); shift += VARINT_BITS) {
		*value |= (uint64_t)(*byte % VARINT_MORE) << shift;
		if (*byte < VARINT_MORE)
			return true;
	}
	return false;
}

void sample_encode(const struct sample *sample, struct buffer *message) {
	buffer_append(message, sample->rows, sizeof(sample->rows));
	put_varints(message, sample->cells, sample->cell_count);
	char *details = json_dumps(sample->details, JSON_COMPACT);
	buffer_append(message, details, details != NULL ? strlen(details) : 0);
	free(details);
}

struct sample *sample_decode(struct weir_bytes message) {
	uint32_t rows[TABLES];
	// Each cell takes at least a byte, which bounds what a message can make us allocate.
	if (!bytes_read(&message, rows, sizeof(rows)) || count_cells(rows, TABLES) > message.size)
		return NULL;
	struct sample *sample = sample_new(rows);
	for (size_t i = 0; sample != NULL && i < sample->cell_count; i++) {
		if (!take_varint(&message, &sample->cells[i])) {
			sample_release(sample);
			return NULL;
		}
	}
	if (sample != NULL)
		sample->details = json_loadb(message.data, message.size, 0, NULL);
	return sample;
}
