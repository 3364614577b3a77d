#include "drivers/connectors/files/read/batcher.h"

#include "dataplane/base/units.h"
#include "drivers/os/clock.h"

// At a limited rate, a batch holds the records that are due in this time.
#define PACE_STEP MILLISECOND
// How far a delayed task may catch up in a burst.
#define PACE_SLACK (20 * MILLISECOND)

void batcher_start(struct batcher *batcher, struct weir_endpoint *endpoint, double rate) {
	batcher->endpoint = endpoint;
	batcher->record_time = rate > 0 ? SECOND / rate : 0;
	batcher->due = clock_now();
	batcher->limit = rate > 0 ? clamp_u64(rate * PACE_STEP / SECOND, 1, BATCHER_RECORDS)
				  : BATCHER_RECORDS;
	batcher->count = 0;
}

static int pace(struct batcher *batcher) {
	uint64_t now = clock_now();
	uint64_t due = max_u64(batcher->due + PACE_SLACK, now) - PACE_SLACK;
	batcher->due = due + (uint64_t)(batcher->count * batcher->record_time);
	return due > now ? weir_wait(batcher->endpoint, -1, 0, due - now) : 0;
}

int batcher_flush(struct batcher *batcher, struct buffer *rewritten) {
	struct weir_bytes values = buffer_bytes(rewritten);
	for (struct weir_record *record = batcher->records;
	     values.size > 0 && record < batcher->records + batcher->count; record++) {
		if (record->value == NULL)
			record->value = bytes_take(&values, record->value_size);
	}
	struct weir_batch batch = {.records = batcher->records, .count = batcher->count};
	int result = batcher->record_time > 0 && batch.count > 0 ? pace(batcher) : 0;
	if (result == 0 && batch.count > 0)
		result = weir_send(batcher->endpoint, &batch);
	batcher->count = 0;
	rewritten->size = 0;
	return result;
}
