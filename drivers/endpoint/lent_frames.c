// Records that cross between a thread and its worker without a copy.
//
// A source's thread partitions into frames that the worker has given it, with the worker's own
// partitioner, and the worker trades each for an empty one. A sink's thread reads the frames that
// arrived. Either way the worker never pulls the payload from the other core's cache.
#include "dataplane/base/cpu.h"
#include "dataplane/base/error.h"
#include "dataplane/runtime/worker.h"
#include "drivers/endpoint/internal.h"

#include <stdlib.h>

#define STOCK_BYTES (256 * KIB) // for each of a source's transfers
#define SEND_BURST 16
#define LONG_RECORD (4 * RTE_CACHE_LINE_SIZE)

static bool works_in_place(const struct weir_endpoint *endpoint) {
	return (endpoint->handle.info.stage->traits & WEIR_IN_PLACE) != 0;
}

static uint32_t stock_count(const struct weir_endpoint *endpoint) {
	return STOCK_BYTES / endpoint->payload_max;
}

// Where records are long, the other core has touched little but their starts, too far apart for the
// CPU to foresee. Asking for those lines together is faster than missing on them one by one.
static inline void fetch_starts(struct payload payload, bool to_write) {
	const uint8_t *bytes = payload.bytes.data;
	uint32_t size = payload.format.record_size;
	for (size_t at = 0; size >= LONG_RECORD && at < payload.bytes.size; at += size) {
		if (to_write) { // and the next line, which a read brings along
			cpu_fetch_to_write(bytes + at);
			cpu_fetch_to_write(bytes + at + RTE_CACHE_LINE_SIZE);
		} else {
			__builtin_prefetch(bytes + at, 0, 0);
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
	struct cursor *cursor = &endpoint->handle.writer.output.cursors[channel];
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
	for (uint32_t i = 0; i < endpoint->handle.writer.output.channel_count; i++)
		seal(endpoint, i);
}

static bool renew(struct send_pool *output, uint32_t channel, struct payload_format format) {
	struct weir_endpoint *endpoint = OWNER(output, struct weir_endpoint, handle.writer.output);
	struct transfer *transfer = endpoint->dispatch.open;
	seal(endpoint, channel);
	if (transfer->filled == transfer_lent_frame_count(transfer))
		return false;
	struct lent_frame *lent_frame = &transfer_lent_frames(transfer)[transfer->filled++];
	uint8_t *payload = (uint8_t *)lent_frame->payload.bytes.data;
	if (transfer->filled < transfer_lent_frame_count(transfer))
		fetch_starts(
			(struct payload){
				format, {lent_frame[1].payload.bytes.data, output->payload_max}},
			true);
	lent_frame->payload.format = format;
	lent_frame->channel = channel;
	endpoint->open_lent_frames[channel] = transfer->filled;
	output->cursors[channel] = (struct cursor){payload, payload + output->payload_max};
	return true;
}

uint32_t lent_frames_write(struct weir_endpoint *endpoint, const struct weir_batch *batch) {
	struct writer *writer = &endpoint->handle.writer;
	struct transfer *transfer = endpoint->dispatch.open;
	if (writer->partitioner_count == 0)
		return 0;
	transfer->wants_lent_frames = true;
	if (transfer->payloads.size > 0)
		return 0;
	const struct payload_format before = writer->format;
	writer_packs(writer, batch->key_size, batch->records == NULL ? batch->record_size : 0);
	if (writer->format.record_size != before.record_size)
		lent_frames_seal(endpoint);
	return partition(writer, writer->partitioners, batch);
}

int lent_frames_init(struct weir_endpoint *endpoint) {
	const struct writer *real = &endpoint->task->writer;
	struct writer *writer = &endpoint->handle.writer;
	uint32_t channels = real->output.channel_count;
	// A combiner belongs to the worker, so records for it must pass through the worker. With
	// too many channels, most of a transfer's frames would leave half empty.
	if (!works_in_place(endpoint) || real->partitioner_count != 1 || real->combines ||
	    2 * channels > stock_count(endpoint))
		return 0;
	writer->output.cursors = calloc(channels, sizeof(struct cursor));
	writer->partitioners = malloc(sizeof(struct partitioner));
	endpoint->open_lent_frames = calloc(channels, sizeof(*endpoint->open_lent_frames));
	if (writer->output.cursors == NULL || writer->partitioners == NULL ||
	    endpoint->open_lent_frames == NULL)
		return error_no_memory(&endpoint->task->error);
	writer->output.channel_count = channels;
	writer->output.payload_max = endpoint->payload_max;
	writer->output.renew = renew;
	list_init(&writer->output.opened);
	writer->partitioners[writer->partitioner_count++] = (struct partitioner){
		.count = channels,
		.hashed = real->partitioners->hashed,
		.next = real->partitioners->next};
	return 0;
}

// ---- On the worker ----

static void hold(struct lent_frame *lent_frame, struct rte_mbuf *mbuf) {
	lent_frame->mbuf = mbuf;
	lent_frame->payload.bytes.data = (uint8_t *)datagram_header(mbuf) + WIRE_DATA_OVERHEAD;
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
	struct weir_task *task = endpoint->task;
	struct send_pool *output = &task->writer.output;
	struct transfer_cursor *cursor = &endpoint->cursor;
	uint32_t sent = 0;
	for (; sent < SEND_BURST && cursor->lent_frame_count > 0 && cursor->offset == 0; sent++) {
		struct lent_frame *lent_frame = cursor->lent_frames;
		// A small one is better merged with others, and debloating may want less than this.
		uint32_t fill = output->channels[lent_frame->channel].credit.fill;
		if (lent_frame->payload.bytes.size > fill ||
		    lent_frame->payload.bytes.size < fill / 4)
			break;
		struct rte_mbuf *empty = send_pool_trade(
			output, lent_frame->channel, lent_frame->mbuf, lent_frame->payload);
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
	// Until it has been claimed, an earlier attempt's endpoint may still hold its frames.
	if (!works_in_place(endpoint) || !endpoint->claimed)
		return false;
	const struct input_channel *channel = &endpoint->task->inputs[batch->channel];
	struct frame *frame = (struct frame *)input_head(channel);
	if (frame == NULL || channel->replay.size > 0 || assembly_complete(&channel->assembly))
		return false;
	// The frame holds more than the operator may see.
	if (endpoint->task->reader.cuts_trailers)
		return false;
	const uint8_t *start = frame_payload(frame) + channel->offset;
	const size_t size = batch_end(batch, batch->count) - start;
	*lent_frame = (struct lent_frame){
		frame_mbuf(frame),
		{frame->data->format, {start, size}},
		.local = channel->link->local != NULL};
	return size >= endpoint->payload_max / 4;
}

void lent_frames_retain(struct input_channel *channel, const struct lent_frame *lent_frame) {
	// Sharing the frame would cost a locked instruction to undo.
	if (channel->offset + lent_frame->payload.bytes.size == frame_of(lent_frame->mbuf)->size)
		channel->head_taken = true;
	else
		rte_mbuf_refcnt_update(lent_frame->mbuf, 1);
}

// Takes a frame's lines back from the thread's core before they are filled again. Where records are
// short that is all of them, and a string store, unlike ordinary ones, does not fetch what it
// replaces.
static void reclaim(struct payload payload) {
	if (payload.format.record_size >= LONG_RECORD)
		fetch_starts(payload, true);
	else
		memset((void *)payload.bytes.data, 0, payload.bytes.size);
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
