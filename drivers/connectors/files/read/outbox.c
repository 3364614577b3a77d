#include "drivers/connectors/files/read/outbox.h"

#include "dataplane/base/units.h"
#include "drivers/os/clock.h"

// At a limited rate, a batch holds this much time's records.
#define PACE_STEP MILLISECOND
// How far a delayed task may catch up in a burst.
#define PACE_SLACK (20 * MILLISECOND)

void outbox_start(struct outbox *outbox, struct weir_endpoint *endpoint, double rate) {
	outbox->endpoint = endpoint;
	outbox->record_time = rate > 0 ? SECOND / rate : 0;
	outbox->due = clock_now();
	outbox->limit =
		rate > 0 ? clamp_u64(rate * PACE_STEP / SECOND, 1, OUTBOX_RECORDS) : OUTBOX_RECORDS;
	outbox->count = 0;
}

static int pace(struct outbox *outbox) {
	uint64_t now = clock_now();
	uint64_t due = max_u64(outbox->due + PACE_SLACK, now) - PACE_SLACK;
	outbox->due = due + (uint64_t)(outbox->count * outbox->record_time);
	return due > now ? weir_wait(outbox->endpoint, -1, 0, due - now) : 0;
}

int outbox_flush(struct outbox *outbox, struct buffer *rewritten) {
	struct weir_bytes values = buffer_bytes(rewritten);
	for (struct weir_record *record = outbox->records;
	     values.size > 0 && record < outbox->records + outbox->count; record++) {
		if (record->value == NULL)
			record->value = bytes_take(&values, record->value_size);
	}
	struct weir_batch batch = {.records = outbox->records, .count = outbox->count};
	int result = outbox->record_time > 0 && batch.count > 0 ? pace(outbox) : 0;
	if (result == 0 && batch.count > 0)
		result = weir_send(outbox->endpoint, &batch);
	outbox->count = 0;
	rewritten->size = 0;
	return result;
}
