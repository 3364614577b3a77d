// Records that cross between a thread and its worker without a copy.
//
// A source's thread partitions into frames that the worker has given it, with the worker's own
// partitioner, and the worker trades each for an empty one. A sink's thread reads the frames that
// arrived. Either way the worker never pulls the payload from the other core's cache.
#include "dataplane/base/cpu.h"
#include "dataplane/base/error.h"
#include "dataplane/worker/worker.h"
#include "drivers/connectors/endpoint/internal.h"

#include <stdlib.h>

#define STOCK_BYTES (256 * KIB) // for each of a source's crates
#define SEND_BURST 16
#define LONG_RECORD (4 * RTE_CACHE_LINE_SIZE)

static bool works_in_place(const struct weir_endpoint *endpoint) {
	return (endpoint->face.info.stage->traits & WEIR_IN_PLACE) != 0;
}

static uint32_t stock_count(const struct weir_endpoint *endpoint) {
	return STOCK_BYTES / endpoint->payload_max;
}

// Where records are long, the other core has touched little but their starts, too far apart for the
// CPU to foresee. Asking for those lines together is faster than missing on them one by one.
static inline void fetch_starts(struct piece piece, bool to_write) {
	const uint8_t *bytes = piece.bytes.data;
	uint32_t size = piece.shape.record_size;
	for (size_t at = 0; size >= LONG_RECORD && at < piece.bytes.size; at += size) {
		if (to_write) { // and the next line, which a read brings along
			cpu_fetch_to_write(bytes + at);
			cpu_fetch_to_write(bytes + at + RTE_CACHE_LINE_SIZE);
		} else {
			__builtin_prefetch(bytes + at, 0, 0);
		}
	}
}

// ---- On a source's thread ----

static uint32_t count_records(struct piece piece) {
	if (piece.shape.record_size != 0)
		return piece.bytes.size / piece.shape.record_size;
	uint32_t count = 0;
	for (struct wire_sizes sizes; bytes_read(&piece.bytes, &sizes, sizeof(sizes)); count++)
		bytes_take(&piece.bytes, sizes.key + sizes.value);
	return count;
}

static void seal(struct weir_endpoint *endpoint, uint32_t channel) {
	struct cursor *cursor = &endpoint->face.writer.output.cursors[channel];
	if (endpoint->open_slabs[channel] == 0)
		return;
	struct slab *slab =
		crate_slabs(endpoint->dispatch.open) + endpoint->open_slabs[channel] - 1;
	slab->piece.bytes.size = cursor->at - (const uint8_t *)slab->piece.bytes.data;
	slab->records = count_records(slab->piece);
	endpoint->open_slabs[channel] = 0;
	*cursor = (struct cursor){0};
}

void slabs_seal(struct weir_endpoint *endpoint) {
	for (uint32_t i = 0; i < endpoint->face.writer.output.channel_count; i++)
		seal(endpoint, i);
}

static bool renew(struct output *output, uint32_t channel, struct wire_shape shape) {
	struct weir_endpoint *endpoint = OWNER(output, struct weir_endpoint, face.writer.output);
	struct crate *crate = endpoint->dispatch.open;
	seal(endpoint, channel);
	if (crate->filled == crate_slab_count(crate))
		return false;
	struct slab *slab = &crate_slabs(crate)[crate->filled++];
	uint8_t *payload = (uint8_t *)slab->piece.bytes.data;
	if (crate->filled < crate_slab_count(crate))
		fetch_starts(
			(struct piece){shape, {slab[1].piece.bytes.data, output->payload_max}},
			true);
	slab->piece.shape = shape;
	slab->channel = channel;
	endpoint->open_slabs[channel] = crate->filled;
	output->cursors[channel] = (struct cursor){payload, payload + output->payload_max};
	return true;
}

uint32_t slabs_write(struct weir_endpoint *endpoint, const struct weir_batch *batch) {
	struct writer *writer = &endpoint->face.writer;
	struct crate *crate = endpoint->dispatch.open;
	if (writer->lane_count == 0)
		return 0;
	crate->wants_slabs = true;
	if (crate->pieces.size > 0)
		return 0;
	const struct wire_shape before = writer->shape;
	writer_packs(writer, batch->key_size, batch->records == NULL ? batch->record_size : 0);
	if (writer->shape.record_size != before.record_size)
		slabs_seal(endpoint);
	return lane_write(writer, writer->lanes, batch);
}

int slabs_init(struct weir_endpoint *endpoint) {
	const struct writer *real = &endpoint->task->writer;
	struct writer *writer = &endpoint->face.writer;
	uint32_t channels = real->output.channel_count;
	// A combiner belongs to the worker, so records for it must pass through the worker. With
	// too many channels, most of a crate's frames would leave half empty.
	if (!works_in_place(endpoint) || real->lane_count != 1 || real->combines ||
	    2 * channels > stock_count(endpoint))
		return 0;
	writer->output.cursors = calloc(channels, sizeof(struct cursor));
	writer->lanes = malloc(sizeof(struct lane));
	endpoint->open_slabs = calloc(channels, sizeof(*endpoint->open_slabs));
	if (writer->output.cursors == NULL || writer->lanes == NULL || endpoint->open_slabs == NULL)
		return error_no_memory(&endpoint->task->error);
	writer->output.channel_count = channels;
	writer->output.payload_max = endpoint->payload_max;
	writer->output.renew = renew;
	list_init(&writer->output.opened);
	writer->lanes[writer->lane_count++] = (struct lane){
		.count = channels, .hashed = real->lanes->hashed, .next = real->lanes->next};
	return 0;
}

// ---- On the worker ----

static void hold(struct slab *slab, struct rte_mbuf *mbuf) {
	slab->mbuf = mbuf;
	slab->piece.bytes.data = (uint8_t *)datagram_header(mbuf) + WIRE_DATA_OVERHEAD;
}

void slabs_stock(struct weir_endpoint *endpoint, struct crate *crate) {
	uint32_t count = stock_count(endpoint);
	if (!crate->wants_slabs || crate_slab_count(crate) > 0 ||
	    endpoint->slabs_given + count > ENDPOINT_FRAME_BYTES / endpoint->payload_max)
		return;
	struct rte_mempool *pool = endpoint->task->worker->hub.config.pool;
	struct slab *slabs = (struct slab *)buffer_extend(&crate->slabs, count * sizeof(*slabs));
	uint32_t held = 0;
	for (struct rte_mbuf *mbuf;
	     slabs != NULL && held < count && (mbuf = rte_pktmbuf_alloc(pool)) != NULL;)
		hold(&slabs[held++], mbuf);
	crate->slabs.size = held * sizeof(*slabs);
	endpoint->slabs_given += held;
}

bool slabs_send(struct weir_endpoint *endpoint) {
	struct weir_task *task = endpoint->task;
	struct output *output = &task->writer.output;
	struct crate_cursor *cursor = &endpoint->cursor;
	uint32_t sent = 0;
	for (; sent < SEND_BURST && cursor->slab_count > 0 && cursor->offset == 0; sent++) {
		struct slab *slab = cursor->slabs;
		// A small one is better merged with others, and debloating may want less than this.
		uint32_t fill = output->channels[slab->channel].credit.fill;
		if (slab->piece.bytes.size > fill || slab->piece.bytes.size < fill / 4)
			break;
		struct rte_mbuf *empty =
			output_trade(output, slab->channel, slab->mbuf, slab->piece);
		if (empty == NULL)
			return true;
		fetch_starts(slab->piece, false);
		counter_add(&task->counters.records_out, slab->records);
		hold(slab, empty);
		cursor->slabs++;
		cursor->slab_count--;
	}
	return sent > 0;
}

bool slabs_find(
	const struct weir_endpoint *endpoint, const struct weir_batch *batch, struct slab *slab) {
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
	*slab = (struct slab){
		frame_mbuf(frame),
		{frame->data->shape, {start, size}},
		.local = channel->link->local != NULL};
	return size >= endpoint->payload_max / 4;
}

void slabs_retain(struct input_channel *channel, const struct slab *slab) {
	// Sharing the frame would cost a locked instruction to undo.
	if (channel->offset + slab->piece.bytes.size == frame_of(slab->mbuf)->size)
		channel->head_taken = true;
	else
		rte_mbuf_refcnt_update(slab->mbuf, 1);
}

// Takes a frame's lines back from the thread's core before they are filled again. Where records are
// short that is all of them, and a string store, unlike ordinary ones, does not fetch what it
// replaces.
static void reclaim(struct piece piece) {
	if (piece.shape.record_size >= LONG_RECORD)
		fetch_starts(piece, true);
	else
		memset((void *)piece.bytes.data, 0, piece.bytes.size);
}

void slabs_release(struct crate *crate) {
	for (uint32_t i = 0; i < crate->filled; i++) {
		if (crate_slabs(crate)[i].local)
			reclaim(crate_slabs(crate)[i].piece);
		rte_pktmbuf_free(crate_slabs(crate)[i].mbuf);
	}
	crate->slabs.size = 0;
}

void slabs_fetch(const struct crate *crate) {
	for (uint32_t i = 0; i < crate->filled; i++)
		fetch_starts(crate_slabs(crate)[i].piece, false);
}
