// On the control channel, a sample is its head, then all cells, then the details
// as JSON text. Most cells are small, so each is an unsigned LEB128 varint.
#include "control/metrics/sample.h"

#include <stdlib.h>

#define VARINT_BITS 7
#define VARINT_MORE 0x80

const uint32_t table_columns[TABLES] = {
	[TABLE_TASKS] = TASK_COLUMNS,     [TABLE_EDGES] = EDGE_COLUMNS,
	[TABLE_WORKERS] = WORKER_COLUMNS, [TABLE_LINKS] = LINK_COLUMNS,
	[TABLE_HOT_KEYS] = KEY_COLUMNS,   [TABLE_INPUTS] = INPUT_COLUMNS,
	[TABLE_OUTPUTS] = OUTPUT_COLUMNS,
};

#define DROP_NAME(id, name) name,
const char *const drop_names[DROP_REASON_COUNT] = {DROP_REASONS(DROP_NAME)};

static size_t count_cells(const uint32_t *rows, int tables) {
	size_t count = 0;
	for (int table = 0; table < tables; table++)
		count += (size_t)rows[table] * table_columns[table];
	return count;
}

struct sample *sample_new(const struct sample_head *head) {
	size_t cells = count_cells(head->rows, TABLES);
	struct sample *sample = calloc(1, sizeof(*sample) + cells * sizeof(uint64_t));
	if (sample == NULL)
		return NULL;
	*sample = (struct sample){*head, .references = 1, .cell_count = cells};
	for (int table = 0; table < TABLES; table++)
		sample->tables[table] = sample->cells + count_cells(head->rows, table);
	return sample;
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

// `values` start as 0. False if the message ends too soon.
static bool take_varints(struct weir_bytes *message, uint64_t *values, size_t count) {
	size_t taken = 0;
	unsigned shift = 0;
	for (const uint8_t *byte; taken < count && (byte = bytes_take(message, 1)) != NULL;) {
		values[taken] |= (uint64_t)(*byte % VARINT_MORE) << shift % 64;
		shift = *byte < VARINT_MORE ? 0 : shift + VARINT_BITS;
		taken += *byte < VARINT_MORE;
	}
	return taken == count;
}

void sample_encode(const struct sample *sample, struct buffer *message) {
	buffer_append(message, &sample->head, sizeof(sample->head));
	put_varints(message, sample->cells, sample->cell_count);
	char *details = json_dumps(sample->details, JSON_COMPACT);
	buffer_append(message, details, details != NULL ? strlen(details) : 0);
	free(details);
}

struct sample *sample_decode(struct weir_bytes message) {
	struct sample_head head;
	// Each cell takes at least a byte, which bounds what a message can make us allocate.
	if (!bytes_read(&message, &head, sizeof(head)) ||
	    count_cells(head.rows, TABLES) > message.size)
		return NULL;
	struct sample *sample = sample_new(&head);
	if (sample != NULL && take_varints(&message, sample->cells, sample->cell_count)) {
		sample->details = json_loadb(message.data, message.size, 0, NULL);
		return sample;
	}
	sample_release(sample);
	return NULL;
}
