#include "dataplane/messages/internal.h"

#include <stdlib.h>

#define LENT_MAX 64
// A message up to this fraction of a frame starts a new frame rather than being split, which would
// cost its receiver a copy.
#define UNSPLIT_DIVISOR 8
// Without a frame, a stream may still hold one message of up to this size. So a stream that carries
// one short message needs no frame until it has credit, however many such streams there are.
#define SHORT_MESSAGE 256
#define FRAMES_WANTED 16
#define STREAMING_SIZE (8 * KIB)
// A message that comes this long after the last frame was opened is not part of a burst.
#define PAUSE (50 * MICROSECOND)

struct pending_message {
	struct list node;
	struct unsent message;
	void (*release)(void *context); // NULL if the message is in `copy`
	void *context;
	uint8_t copy[];
};

int outgoing_open(
	struct stream_node *node, struct port_route address, struct weir_bytes name,
	struct weir_stream **stream) {
	struct peer *peer = NULL;
	const int result = node->shut_down ? WEIR_IO_CLOSED : peer_dial(node, address, &peer);
	if (result != WEIR_IO_OK)
		return result;
	if ((*stream = stream_new(peer, sizeof(struct outgoing), true, name)) == NULL)
		return WEIR_IO_SYSTEM;
	struct outgoing *out = as_outgoing(*stream);
	list_init(&out->pending);
	list_init(&out->flush_node);
	const struct send_pool_config config = {
		.stream_count = 1,
		.shared_max = node->config.stream_frames,
		.limits = first_debloater(node, transport_payload_max(&node->transport)).limits};
	send_pool_init(&out->pool, &node->transport, &config, &out->stream, &out->cursor);
	send_pool_open(&out->pool, peer->link, (struct weir_bytes){out->base.info.name, name.size});
	return WEIR_IO_OK;
}

// ---- Frames ----

bool outgoing_is_streaming(const struct outgoing *out) {
	return out->stream.last_size >= STREAMING_SIZE && out->stream.open != NULL &&
		out->pending_count == 0 && out->staged == NULL && !out->flush_due &&
		!out->after_pause && out->base.failure == WEIR_IO_OK;
}

// Call this before touching the open frame, which a thread may be filling without the lock.
static void revoke_bias(struct outgoing *out) {
	if (atomic_load_explicit(&out->favoured_thread, memory_order_relaxed) != 0)
		out->base.node->config.revoke_bias(out);
}

// Frames that wait for credit may fill only three quarters of the budget for sending. The rest is
// for frames that have credit, which soon come back, so streams that stall cannot stop the others.
static uint32_t free_frames(const struct stream_node *node, bool has_credit) {
	const uint32_t limit = has_credit ? node->send_frames : node->send_frames / 4 * 3;
	return limit - min_u64(limit, node->transport.frames_held);
}

void outgoing_offer_memory(struct stream_node *node) {
	streams_offer_memory(node, SHORT_OF_FRAMES, free_frames(node, true));
	streams_offer_memory(node, SHORT_OF_BACKLOG, free_frames(node, false));
}

// Seals the open frame, and opens one with room for `size` bytes or as many as fit. Returns what
// stands in the way, if anything.
static enum weir_wait renew(struct outgoing *out, uint64_t size) {
	struct stream_node *node = out->base.node;
	struct send_stream *stream = &out->stream;
	out->after_pause = stream->open == NULL && node->transport.now > node->written_at + PAUSE;
	send_stream_seal(stream);
	list_remove(&out->flush_node);
	out->flush_due = false;
	out->pool.refused = stream;
	if (!stream->opened)
		return WEIR_WAIT_PEER;
	out->pool.payload_max = link_payload_max(stream->link);
	const bool has_credit = send_stream_credits(stream) > 0;
	const uint32_t free = free_frames(node, has_credit);
	out->pool.run_max = min_u64(out->pool.config.shared_max / 4, free / 16);
	if (free > 4 * stream->held &&
	    send_pool_renew(&out->pool, 0, 0, min_u64(size, SHARED_FRAME_MAX))) {
		out->pool.refused = NULL;
		list_append(&node->unflushed, &out->flush_node);
		node->written_at = node->transport.now;
		node->frame_bytes += out->cursor.end - out->cursor.at;
		return WEIR_WAIT_NOTHING;
	}
	if (stream->held > 0 || (!has_credit && free > 0 && send_stream_may_run(stream)))
		return !has_credit && !send_pool_awaits_network(&out->pool) ? WEIR_WAIT_CREDIT
									    : WEIR_WAIT_NETWORK;
	if (!has_credit)
		send_stream_want(stream, FRAMES_WANTED);
	stream_await_memory(&out->base, has_credit ? SHORT_OF_FRAMES : SHORT_OF_BACKLOG);
	return WEIR_WAIT_MEMORY;
}

// A frame that would only wait behind others of its stream stays open, and fills further.
static void flush(struct outgoing *out) {
	revoke_bias(out);
	list_remove(&out->flush_node);
	out->flush_due = out->stream.open != NULL &&
		(out->reserving || send_stream_backlog(&out->stream) > 0 ||
	         send_stream_exceeds_window(&out->stream));
	if (out->flush_due)
		out->pool.refused = &out->stream;
	else
		send_stream_seal(&out->stream);
}

uint64_t outgoing_flush_older(struct stream_node *node, uint64_t time) {
	while (!list_empty(&node->unflushed)) {
		struct outgoing *out = OWNER(node->unflushed.next, struct outgoing, flush_node);
		if (out->stream.opened_at > time)
			return out->stream.opened_at;
		flush(out);
	}
	return NEVER;
}

static bool uses_shared_memory(const struct outgoing *out) {
	return out->stream.link->shared.sender != NULL;
}

static enum weir_wait begin_message(struct outgoing *out, uint32_t size) {
	const bool may_split = !uses_shared_memory(out) &&
		size > max_u64(out->pool.payload_max, out->stream.last_size) / UNSPLIT_DIVISOR;
	const enum weir_wait wait = outgoing_has_room(out, may_split ? 1 : size)
		? WEIR_WAIT_NOTHING
		: renew(out, MESSAGE_HEADER + (uint64_t)size);
	if (wait == WEIR_WAIT_NOTHING)
		out->cursor.at = message_put_size(out->cursor.at, size);
	return wait;
}

static enum weir_wait write_message(struct outgoing *out, struct unsent *message) {
	struct cursor *cursor = &out->cursor;
	enum weir_wait wait = WEIR_WAIT_NOTHING;
	if (!message->begun && (wait = begin_message(out, message->size)) != WEIR_WAIT_NOTHING)
		return wait;
	message->begun = true;
	while (message->size > 0) {
		if (cursor->at == cursor->end &&
		    (wait = renew(out, message->size)) != WEIR_WAIT_NOTHING)
			return wait;
		const uint32_t run = min_u64(message->size, cursor->end - cursor->at);
		cursor->at = mempcpy(cursor->at, message->data, run);
		message->data += run;
		message->size -= run;
	}
	return WEIR_WAIT_NOTHING;
}

// ---- Pending messages ----

static void release_first_pending(struct outgoing *out) {
	struct pending_message *pending =
		OWNER(list_pop(&out->pending), struct pending_message, node);
	if (pending->release != NULL)
		pending->release(pending->context);
	free(pending);
	out->pending_count--;
}

static enum weir_wait write_pending(struct outgoing *out) {
	for (; out->pending_count > 0; release_first_pending(out)) {
		const enum weir_wait wait = write_message(
			out, &OWNER(out->pending.next, struct pending_message, node)->message);
		if (wait != WEIR_WAIT_NOTHING)
			return wait;
	}
	return WEIR_WAIT_NOTHING;
}

static void add_pending(struct outgoing *out, struct pending_message *pending) {
	list_append(&out->pending, &pending->node);
	out->pending_count++;
	write_pending(out);
}

// NULL when out of memory.
static struct pending_message *pending_with_room(uint32_t size) {
	struct pending_message *pending = malloc(sizeof(*pending) + size);
	if (pending != NULL)
		*pending = (struct pending_message){.message = {pending->copy, size}};
	return pending;
}

// ---- The end of the stream ----

static void settle(struct outgoing *out) {
	struct stream_node *node = out->base.node;
	if (!out->finishing || out->settled)
		return;
	out->settled = true;
	if (--node->undelivered == 0)
		node->config.wake(node, NULL);
}

static void count_loss(struct outgoing *out) {
	struct stream_node *node = out->base.node;
	out->counts_as_loss = true;
	node->losses++;
	node->last_loss = *out->base.peer;
	node->last_loss.failure = out->base.failure;
	strncpy(node->last_loss.why, out->base.why, sizeof(node->last_loss.why) - 1);
}

void outgoing_fail(struct outgoing *out, enum weir_io failure, const char *why) {
	if (out->base.failure != WEIR_IO_OK)
		return;
	revoke_bias(out);
	out->base.failure = failure;
	out->base.why = why;
	if (out->finishing && !out->settled &&
	    (failure == WEIR_IO_PEER_LOST || failure == WEIR_IO_REFUSED) &&
	    (out->pending_count > 0 || out->stream.lost_frames || !out->stream.announced))
		count_loss(out);
	while (out->pending_count > 0)
		release_first_pending(out);
	list_remove(&out->flush_node);
	list_remove(&out->base.memory_node);
	// The program may be writing into the open frame.
	if (!out->reserving)
		send_stream_drop_open(&out->stream);
	if (failure == WEIR_IO_CANCELLED && out->stream.status.end != STREAM_CANCELLED)
		send_stream_cancel(&out->stream);
	settle(out);
	stream_wake(&out->base);
}

static void check_receiver(struct outgoing *out) {
	const struct send_stream *stream = &out->stream;
	const struct peer *peer = out->base.peer;
	if (send_stream_is_delivered(stream)) {
		out->delivered = true;
		settle(out);
	} else if (stream->credit.closed != STREAM_READING) {
		outgoing_fail(out, WEIR_IO_CANCELLED, "the receiver has cancelled it");
	} else if (stream->link == NULL && peer->link == NULL) {
		outgoing_fail(out, peer->failure, peer->why);
	} else if (stream->link == NULL) {
		outgoing_fail(
			out, WEIR_IO_REFUSED,
			"the peer has as many streams open as its max-streams allows");
	}
}

void outgoing_serve(struct outgoing *out) {
	check_receiver(out);
	if (out->base.failure == WEIR_IO_OK && write_pending(out) == WEIR_WAIT_NOTHING) {
		if (out->finishing && out->stream.status.end == STREAM_WRITING) {
			list_remove(&out->flush_node);
			send_pool_finish(&out->pool);
		} else if (out->flush_due) {
			flush(out);
		}
	}
	if (out->pending_count < LENT_MAX)
		stream_wake(&out->base);
	if (out->base.closed && out->stream.link == NULL) {
		list_remove(&out->flush_node);
		send_pool_free(&out->pool);
		free(out->staged);
		free(out->event);
		stream_free(&out->base);
	}
}

// ---- The program's calls ----

static int report_failure(struct outgoing *out) {
	out->base.node->losses -= out->counts_as_loss;
	out->counts_as_loss = false;
	stream_proceed(&out->base);
	return out->base.failure;
}

// Whether the stream takes a message of this size.
static int admit(struct outgoing *out, uint64_t size) {
	revoke_bias(out);
	check_receiver(out);
	if (out->base.failure != WEIR_IO_OK)
		return report_failure(out);
	out->base.why = out->finishing ? "it has been finished"
		: out->reserving       ? "weir_stream_commit has to come first"
		: size > out->base.node->config.message_max
		? "the message is above records.max-size"
		: NULL;
	return out->base.why != NULL ? WEIR_IO_INVALID : WEIR_IO_OK;
}

static int proceed_or_await(struct outgoing *out, enum weir_wait wait) {
	if (wait != WEIR_WAIT_NOTHING)
		return stream_await(&out->base, wait);
	stream_proceed(&out->base);
	return WEIR_IO_OK;
}

int outgoing_send(struct outgoing *out, struct unsent *message) {
	const int result = admit(out, message->size);
	if (result != WEIR_IO_OK)
		return result;
	const struct unsent before = *message;
	enum weir_wait wait = write_pending(out);
	if (wait != WEIR_WAIT_NOTHING)
		return stream_await(&out->base, wait);
	wait = write_message(out, message);
	const bool defers = !message->begun && message->size <= SHORT_MESSAGE &&
		(wait == WEIR_WAIT_PEER || wait == WEIR_WAIT_MEMORY);
	if (defers || (message->begun && !before.begun))
		outgoing_count(out, before.size);
	return defers ? outgoing_defer(out, *message) : proceed_or_await(out, wait);
}

int outgoing_send_parts(struct outgoing *out, const struct weir_part *parts, size_t count) {
	uint64_t size = 0;
	for (size_t i = 0; i < count; i++)
		size = min_u64(size + min_u64(parts[i].size, UINT32_MAX), UINT32_MAX);
	int result = admit(out, size);
	if (result != WEIR_IO_OK)
		return result;
	enum weir_wait wait = write_pending(out);
	if (wait != WEIR_WAIT_NOTHING || (wait = begin_message(out, size)) != WEIR_WAIT_NOTHING)
		return stream_await(&out->base, wait);
	outgoing_count(out, size);
	for (size_t i = 0; i < count && result == WEIR_IO_OK; i++) {
		struct unsent part = {parts[i].data, parts[i].size, .begun = true};
		if (out->pending_count == 0)
			write_message(out, &part);
		if (part.size > 0)
			result = outgoing_defer(out, part);
	}
	stream_proceed(&out->base);
	return result;
}

int outgoing_defer(struct outgoing *out, struct unsent message) {
	struct pending_message *pending = pending_with_room(message.size);
	if (pending == NULL) {
		// Part of the message has been sent, so the stream cannot go on without the rest.
		outgoing_fail(out, WEIR_IO_CANCELLED, "there was no memory to copy a message");
		return WEIR_IO_CANCELLED;
	}
	memcpy(pending->copy, message.data, message.size);
	pending->message.begun = message.begun;
	add_pending(out, pending);
	out->base.asked = false;
	return proceed_or_await(out, WEIR_WAIT_NOTHING);
}

int outgoing_lend(
	struct outgoing *out, struct unsent message, void (*release)(void *context),
	void *context) {
	const int result = admit(out, message.size);
	if (result != WEIR_IO_OK)
		return result;
	const enum weir_wait wait = write_pending(out);
	if (out->pending_count >= LENT_MAX)
		return stream_await(&out->base, wait);
	struct pending_message *pending = malloc(sizeof(*pending));
	if (pending == NULL)
		return WEIR_IO_SYSTEM;
	*pending = (struct pending_message){.message = message, release, context};
	outgoing_count(out, message.size);
	add_pending(out, pending);
	return proceed_or_await(out, WEIR_WAIT_NOTHING);
}

// Leaves the cursor without room, so that no other message can be appended meanwhile.
int outgoing_reserve(struct outgoing *out, size_t size, void **room) {
	const int result = admit(out, size);
	if (result != WEIR_IO_OK)
		return result;
	enum weir_wait wait = write_pending(out);
	const uint32_t frame_max = uses_shared_memory(out)
		? SHARED_FRAME_MAX
		: max_u64(link_payload_max(out->stream.link), out->stream.last_size);
	if (wait == WEIR_WAIT_NOTHING && !outgoing_has_room(out, size) &&
	    (!out->stream.opened || MESSAGE_HEADER + size <= frame_max))
		wait = renew(out, MESSAGE_HEADER + size);
	if (wait == WEIR_WAIT_NOTHING && outgoing_has_room(out, size)) {
		*room = outgoing_reserve_in_frame(out, size);
	} else if (wait == WEIR_WAIT_NOTHING) {
		if ((out->staged = pending_with_room(size)) == NULL)
			return WEIR_IO_SYSTEM;
		outgoing_begin_reservation(out, size);
		*room = out->staged->copy;
	}
	return proceed_or_await(out, wait);
}

int outgoing_commit(struct outgoing *out, size_t size) {
	revoke_bias(out);
	if (out->base.failure == WEIR_IO_OK && (!out->reserving || size > out->reserved)) {
		out->base.why = "weir_stream_reserve has not given room for so many bytes";
		return WEIR_IO_INVALID;
	}
	struct pending_message *staged = out->staged;
	out->staged = NULL;
	out->reserving = false;
	if (out->base.failure == WEIR_IO_OK)
		check_receiver(out);
	if (out->base.failure != WEIR_IO_OK) {
		free(staged);
		send_stream_drop_open(&out->stream);
		return report_failure(out);
	}
	if (staged != NULL) {
		out->cursor.end = out->frame_end;
		outgoing_count(out, size);
		staged->message.size = size;
		add_pending(out, staged);
	} else {
		outgoing_commit_in_frame(out, size);
	}
	if (out->flush_due)
		flush(out);
	return WEIR_IO_OK;
}

int outgoing_flush(struct outgoing *out) {
	check_receiver(out);
	if (out->base.failure != WEIR_IO_OK)
		return report_failure(out);
	flush(out);
	return WEIR_IO_OK;
}

// On the wire, an event's bytes follow the number of messages that were sent before it.
int outgoing_send_event(struct outgoing *out, struct weir_bytes event) {
	const int result = admit(out, 0);
	if (result != WEIR_IO_OK)
		return result;
	if (out->stream.status.event_size > 0)
		return stream_await(
			&out->base, out->stream.opened ? WEIR_WAIT_CREDIT : WEIR_WAIT_PEER);
	if (out->event == NULL && (out->event = malloc(WIRE_EVENT_MAX)) == NULL)
		return WEIR_IO_SYSTEM;
	const uint64_t position = counter_get(&out->base.messages);
	memcpy(mempcpy(out->event, &position, sizeof(position)), event.data, event.size);
	list_remove(&out->flush_node);
	send_stream_event_bytes(
		&out->stream, (struct weir_bytes){out->event, sizeof(position) + event.size});
	send_pool_event(&out->pool, out->stream.status.event + 1, 0);
	return proceed_or_await(out, WEIR_WAIT_NOTHING);
}

int outgoing_finish(struct outgoing *out) {
	const int result = out->finishing ? report_failure(out) : admit(out, 0);
	if (result != WEIR_IO_OK || out->finishing)
		return result;
	out->finishing = true;
	out->base.node->undelivered++;
	outgoing_serve(out);
	return WEIR_IO_OK;
}

int outgoing_wait(struct outgoing *out, enum weir_until until) {
	const struct send_stream *stream = &out->stream;
	check_receiver(out);
	if (until == WEIR_UNTIL_DELIVERED ? out->delivered
	                                  : stream->credit.closed == STREAM_READ_TO_END)
		return proceed_or_await(out, WEIR_WAIT_NOTHING);
	if (out->base.failure != WEIR_IO_OK)
		return report_failure(out);
	if (!out->finishing) {
		out->base.why = "it has not been finished";
		return WEIR_IO_INVALID;
	}
	const bool for_reader = out->delivered || send_stream_backlog(stream) > 0;
	return stream_await(
		&out->base,
		!stream->opened      ? WEIR_WAIT_PEER
			: for_reader ? WEIR_WAIT_CREDIT
				     : WEIR_WAIT_NETWORK);
}
