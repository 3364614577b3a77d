// Records that cross between a thread and its worker without a copy.
//
// A source's thread partitions into frames that the worker has given it, with a copy of the task's
// partitioner, and the worker trades each for an empty one. A sink's thread reads the frames that
// arrived. Either way the worker never pulls the payload from the other core's cache.
#include "dataplane/base/cpu.h"
#include "dataplane/base/error.h"
#include "dataplane/runtime/worker.h"
#include "drivers/endpoint/internal.h"

#include <stdlib.h>

#define STOCK_BYTES (256 * KIB) // for each of a source's transfers
#define SEND_BURST 16
#define LONG_RECORD (4 * CPU_CACHE_LINE)

static bool works_in_place(const struct weir_endpoint *endpoint) {
	return (endpoint->handle.info.stage->traits & WEIR_IN_PLACE) != 0;
}

static uint32_t stock_count(const struct weir_endpoint *endpoint) {
	return STOCK_BYTES / endpoint->payload_max;
}

// Prefetches the first cache line of each long record. The other core has touched those lines, and
// they are too far apart for the hardware prefetcher.
static inline void fetch_starts(struct payload payload, bool to_write) {
	const uint8_t *bytes = payload.bytes.data;
	uint32_t size = payload.format.record_size;
	for (size_t at = 0; size >= LONG_RECORD && at < payload.bytes.size; at += size) {
		if (to_write) { // and the next line, which a read brings along
			cpu_fetch_to_write(bytes + at);
			cpu_fetch_to_write(bytes + at + CPU_CACHE_LINE);
		} else {
			// Into L2: lines that are so evenly spaced evict each other from L1.
			__builtin_prefetch(bytes + at, 0, 1);
		}
	}
}

// ---- On a source's thread ----

static uint32_t count_records(struct payload payload) {
	if (payload.format.record_size != 0)
		return payload.bytes.size / payload.format.record_size;
	uint32_t count = 0;
	for (struct record_sizes sizes; bytes_read(&payload.bytes, &sizes, sizeof(sizes)); count++)
		bytes_take(&payload.bytes, sizes.key + sizes.value);
	return count;
}

static void seal(struct weir_endpoint *endpoint, uint32_t channel) {
	struct cursor *cursor = &endpoint->frames.cursors[channel];
	if (endpoint->open_lent_frames[channel] == 0)
		return;
	struct lent_frame *lent_frame = transfer_lent_frames(endpoint->dispatch.open) +
		endpoint->open_lent_frames[channel] - 1;
	lent_frame->payload.bytes.size =
		cursor->at - (const uint8_t *)lent_frame->payload.bytes.data;
	lent_frame->records = count_records(lent_frame->payload);
	endpoint->open_lent_frames[channel] = 0;
	*cursor = (struct cursor){0};
}

void lent_frames_seal(struct weir_endpoint *endpoint) {
	for (uint32_t i = 0; i < endpoint->partitioner.count; i++)
		seal(endpoint, i);
}

static void seal_all(struct open_frames *frames) {
	lent_frames_seal(OWNER(frames, struct weir_endpoint, frames));
}

static bool renew(struct open_frames *frames, uint32_t channel, uint32_t size) {
	(void)size; // a lent frame has room for any record that fits in a frame
	struct weir_endpoint *endpoint = OWNER(frames, struct weir_endpoint, frames);
	const struct payload_format format = frames->format;
	struct transfer *transfer = endpoint->dispatch.open;
	seal(endpoint, channel);
	if (transfer->filled == transfer_lent_frame_count(transfer))
		return false;
	struct lent_frame *lent_frame = &transfer_lent_frames(transfer)[transfer->filled++];
	uint8_t *payload = (uint8_t *)lent_frame->payload.bytes.data;
	if (transfer->filled < transfer_lent_frame_count(transfer))
		fetch_starts(
			(struct payload){
				format, {lent_frame[1].payload.bytes.data, frames->payload_max}},
			true);
	lent_frame->payload.format = format;
	lent_frame->channel = channel;
	endpoint->open_lent_frames[channel] = transfer->filled;
	frames->cursors[channel] = (struct cursor){payload, payload + frames->payload_max};
	return true;
}

uint32_t lent_frames_write(struct weir_endpoint *endpoint, const struct weir_batch *batch) {
	struct transfer *transfer = endpoint->dispatch.open;
	if (endpoint->frames.cursors == NULL)
		return 0;
	transfer->wants_lent_frames = true;
	// A transfer's frames go before its copied records, so none may be filled after those.
	return transfer->payloads.size > 0
		? 0
		: partition(&endpoint->frames, &endpoint->partitioner, batch);
}

int lent_frames_init(struct weir_endpoint *endpoint) {
	const struct partitioner *partitioner = writer_sole_partitioner(&endpoint->task->writer);
	// With too many channels, most of a transfer's frames would leave half empty.
	if (!works_in_place(endpoint) || partitioner == NULL ||
	    2 * partitioner->count > stock_count(endpoint))
		return 0;
	const uint32_t payload_max = endpoint->task->writer.frames.payload_max;
	endpoint->frames = (struct open_frames){
		calloc(partitioner->count, sizeof(struct cursor)), payload_max, .renew = renew,
		seal_all, payload_max};
	endpoint->open_lent_frames =
		calloc(partitioner->count, sizeof(*endpoint->open_lent_frames));
	if (endpoint->frames.cursors == NULL || endpoint->open_lent_frames == NULL)
		return error_no_memory(&endpoint->task->handle.error);
	endpoint->partitioner = *partitioner;
	return 0;
}

// ---- On the worker ----

static void hold(struct lent_frame *lent_frame, struct rte_mbuf *mbuf) {
	lent_frame->mbuf = mbuf;
	lent_frame->payload.bytes.data = mbuf_payload(mbuf);
}

void lent_frames_stock(struct weir_endpoint *endpoint, struct transfer *transfer) {
	uint32_t count = stock_count(endpoint);
	if (!transfer->wants_lent_frames || transfer_lent_frame_count(transfer) > 0 ||
	    endpoint->lent_frames_given + count > ENDPOINT_FRAME_BYTES / endpoint->payload_max)
		return;
	struct rte_mempool *pool = endpoint->task->worker->transport.config.pool;
	struct lent_frame *lent_frames = (struct lent_frame *)buffer_extend(
		&transfer->lent_frames, count * sizeof(*lent_frames));
	uint32_t held = 0;
	for (struct rte_mbuf *mbuf;
	     lent_frames != NULL && held < count && (mbuf = rte_pktmbuf_alloc(pool)) != NULL;)
		hold(&lent_frames[held++], mbuf);
	transfer->lent_frames.size = held * sizeof(*lent_frames);
	endpoint->lent_frames_given += held;
}

bool lent_frames_send(struct weir_endpoint *endpoint) {
	struct task *task = endpoint->task;
	struct send_pool *pool = &task->writer.pool;
	struct transfer_cursor *cursor = &endpoint->cursor;
	uint32_t sent = 0;
	for (; sent < SEND_BURST && cursor->lent_frame_count > 0 && cursor->offset == 0; sent++) {
		struct lent_frame *lent_frame = cursor->lent_frames;
		// A nearly empty frame is copied and merged with others. So is one that is larger
		// than debloating allows.
		uint32_t fill = pool->streams[lent_frame->channel].credit.fill;
		if (lent_frame->payload.bytes.size > fill ||
		    lent_frame->payload.bytes.size < min_u64(fill, pool->payload_max) / 4)
			break;
		struct rte_mbuf *empty = send_pool_trade(
			pool, lent_frame->channel, lent_frame->mbuf,
			format_on_wire(lent_frame->payload.format), lent_frame->payload.bytes.size);
		if (empty == NULL)
			return true;
		fetch_starts(lent_frame->payload, false);
		counter_add(&task->counters.records_out, lent_frame->records);
		hold(lent_frame, empty);
		cursor->lent_frames++;
		cursor->lent_frame_count--;
	}
	return sent > 0;
}

bool lent_frames_find(
	const struct weir_endpoint *endpoint, const struct weir_batch *batch,
	struct lent_frame *lent_frame) {
	// Until a thread has claimed this endpoint, the endpoint from before a rollback may still
	// hold the frames.
	if (!works_in_place(endpoint) || !endpoint->claimed)
		return false;
	const struct input_channel *channel = &endpoint->task->inputs[batch->channel];
	*lent_frame = (struct lent_frame){.local = channel->stream.link->local != NULL};
	lent_frame->mbuf = reader_find_frame(channel, batch, &lent_frame->payload);
	return lent_frame->mbuf != NULL &&
		lent_frame->payload.bytes.size >= endpoint->payload_max / 4;
}

// Takes ownership of a frame's cache lines back from the sink's core, before the worker fills the
// frame again. With short records the sink has read every line.
static void reclaim(struct payload payload) {
	if (payload.format.record_size >= LONG_RECORD)
		fetch_starts(payload, true);
	else
		cpu_claim((void *)payload.bytes.data, payload.bytes.size);
}

void lent_frames_release(struct transfer *transfer) {
	for (uint32_t i = 0; i < transfer->filled; i++) {
		if (transfer_lent_frames(transfer)[i].local)
			reclaim(transfer_lent_frames(transfer)[i].payload);
		rte_pktmbuf_free(transfer_lent_frames(transfer)[i].mbuf);
	}
	transfer->lent_frames.size = 0;
}

void lent_frames_fetch(const struct transfer *transfer) {
	for (uint32_t i = 0; i < transfer->filled; i++)
		fetch_starts(transfer_lent_frames(transfer)[i].payload, false);
}
