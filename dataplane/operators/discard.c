#include "dataplane/operators/synthetic.h"

#include <string.h>

// The keys go into a counter of weir_tallies, so that reading them cannot be optimised away.
static int process(struct weir_task *task, const struct weir_batch *batch) {
	uint64_t sum = 0;
	uint64_t word = 0;
	if (batch->records == NULL && batch->key_size == sizeof(word)) {
		for (uint32_t i = 0; i < batch->count; i++) {
			memcpy(&word, batch->packed + (size_t)i * batch->record_size, sizeof(word));
			sum += word;
		}
	} else {
		for (uint32_t i = 0; i < batch->count; i++) {
			struct weir_record record = weir_batch_at(batch, i);
			for (uint32_t at = 0; at < record.key_size; at++)
				sum += record.key[at];
		}
	}
	weir_tallies(task)[0] += sum;
	return (int)batch->count;
}

const struct weir_operator discard_operator = {
	.name = "discard",
	.help = "Reads each record's key and drops it",
	.traits = WEIR_SINK | WEIR_KEYS_ONLY,
	.process = process,
};
