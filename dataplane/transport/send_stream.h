// The sending end of a stream, and the pool of frames that several such ends share.
//
// A frame is opened, filled in place through its cursor, and sealed into the stream's backlog. A
// credit moves it from there to the link. It counts against the pool until it has been delivered.
// Each stream may always hold one frame outside the pool, so a stalled stream never stops another.
//
// A stream whose frames fill up opens runs instead (run.h), but only with credit in hand. So a run
// never waits in the backlog for more credit than its receiver would grant at once.
//
// A new stream has no credit. For its first frames it uses the link's starters, which are credits
// that the peer has granted for any new stream, so those frames need not wait for a round trip.
//
// An event marks a position in all the pool's streams. It needs no credit, so receivers hear of it
// at once, and every frame says which event it follows.
#pragma once

#include "dataplane/transport/debloat.h"
#include "dataplane/transport/link.h"

// The free part of a stream's open frame; empty if there is none. Cursors lie in an array of their
// own, so that a writer that serves many streams touches few cache lines.
struct cursor {
	uint8_t *at;
	uint8_t *end;
};

struct send_stream {
	struct send_pool *pool;
	struct link *link; // NULL once the link no longer refers to the stream
	struct id_entry entry;
	struct weir_bytes name; // the application keeps the bytes
	bool opened;            // the peer has permitted it, and it has its number
	bool lost_frames;       // its link failed before all its frames were delivered
	bool announced;         // the peer has its name

	struct frame *open;
	struct list open_node;
	uint64_t opened_at;
	uint64_t deferred; // how long the open frame had been open before `opened_at` was renewed
	struct list backlog;
	uint32_t sent;      // frames that have had a credit; wraps
	uint32_t held;      // frames that are open, in the backlog or not yet delivered
	uint32_t last_size; // of the latest frame or run that was sealed

	struct wire_credit credit; // the latest known
	uint64_t credit_packet;    // in which that came
	struct wire_status status;
	struct retransmittable status_item;
	uint32_t reported_sealed;   // as far as the receiver has been told
	const uint8_t *event_bytes; // status.event_size of them
	uint32_t event;             // the one that new frames follow

	counter backlog_frames;
	counter credits;
	counter credit_wait; // see send_stream_count_wait
	counter network_wait;
};

struct send_pool_config {
	uint32_t stream_count;
	uint32_t shared_max;         // frames, beyond the one that each stream may hold
	struct stream_limits limits; // until the receiver sends its own
	uint64_t flush_timeout;
	bool urgent; // its frames go before those of other pools
};

struct send_pool {
	struct transport *transport;
	struct send_pool_config config;
	struct send_stream *streams;
	struct cursor *cursors;
	uint32_t stream_count;       // opened so far
	uint32_t payload_max;        // that every stream grants; its link may allow more
	uint32_t shared;             // frames in use
	uint32_t run_max;            // frames in a run; the application may change it
	uint32_t borrowed;           // those of them beyond `shared_max`; see path_buffers.c
	uint32_t sealed;             // frames and runs, ever; wraps
	uint32_t before_event;       // streams whose backlog has frames ahead of the latest event
	struct list opened;          // streams with an open frame, oldest first
	struct send_stream *refused; // where the application waits for room; it clears this itself
	counter frames_held;
	counter bytes; // sealed
};

// The application provides the two arrays, with an element for each stream.
void send_pool_init(
	struct send_pool *pool, struct transport *transport, const struct send_pool_config *config,
	struct send_stream *streams, struct cursor *cursors);
// Frees the frames. The streams must have no link, or transport_free must have been called.
void send_pool_free(struct send_pool *pool);
// Opens the pool's next stream, as soon as the peer permits. If the peer is full instead, the
// stream loses its `link` without having been `opened`.
void send_pool_open(struct send_pool *pool, struct link *link, struct weir_bytes name);
// Sets `payload_max` to what the narrowest of its links carries now. Until the first frame is
// opened, any thread may call this.
void send_pool_fit_links(struct send_pool *pool);

static inline uint32_t send_stream_backlog(const struct send_stream *stream) {
	return stream->status.sealed - stream->sent;
}

static inline uint32_t send_stream_credits(const struct send_stream *stream) {
	return stream->credit.limit + stream->status.starters - stream->status.returned -
		stream->sent;
}

// How many frames are open: one, or those of a run.
static inline uint32_t send_stream_open_frames(const struct send_stream *stream) {
	return stream->open != NULL ? frame_count(stream->open) : 0;
}

// Whether the stream's receiver has the buffers for runs.
bool send_stream_may_run(const struct send_stream *stream);
// Whether it has sealed more frames than the congestion window holds, so that another could not
// leave before an ack has come.
bool send_stream_exceeds_window(const struct send_stream *stream);

// Seals the open frame of the pool's stream `index`, and opens one with room for at least `size`
// bytes. A `size` above `payload_max` is only a wish, which a run or shared memory may grant.
// False, with `refused` set, if the stream's backlog or the pool is full, or if a run has no
// credit.
bool send_pool_renew(struct send_pool *pool, uint32_t index, uint32_t format, uint32_t size);
// Sends an mbuf of the transport's mempool that has `size` bytes at mbuf_payload, and returns an
// empty one in exchange. NULL if send_pool_renew would refuse.
struct rte_mbuf *send_pool_trade(
	struct send_pool *pool, uint32_t index, struct rte_mbuf *full, uint32_t format,
	uint32_t size);
void send_stream_seal(struct send_stream *stream);
void send_pool_seal_all(struct send_pool *pool);
// Seals the frames that have been open for too long. Returns when to call again.
uint64_t send_pool_flush(struct send_pool *pool, uint64_t now);
// Ends all its streams after what has been written.
void send_pool_finish(struct send_pool *pool);

// Ends the stream at once, and drops its backlog. An open frame stays for send_stream_drop_open.
void send_stream_cancel(struct send_stream *stream);
void send_stream_drop_open(struct send_stream *stream);
// Asks for credit for frames that the application will not make until it has that credit.
void send_stream_want(struct send_stream *stream, uint32_t frames);
// Whether the stream has finished, and the peer has acknowledged all of it.
bool send_stream_is_delivered(const struct send_stream *stream);

// Whether the refusal is for want of acks rather than of credit.
bool send_pool_awaits_network(const struct send_pool *pool);
// Adds to the counters of the time that the application has waited for room on this stream.
void send_stream_count_wait(struct send_stream *stream, bool for_network, uint64_t time);

// Puts an event after everything written so far. Its number is higher than any before.
void send_pool_event(struct send_pool *pool, uint32_t event, uint8_t kind);
// Tells the receivers of an event that has no position, or of a new kind for the latest one.
void send_pool_announce(struct send_pool *pool, uint32_t event, uint8_t kind);
// Gives the next event these bytes. They must stay unchanged until the receiver has taken them,
// which sets `status.event_size` to 0 again.
void send_stream_event_bytes(struct send_stream *stream, struct weir_bytes bytes);
// Moves the latest event ahead of the backlogs, and gives it a new kind. Calls `frame_overtaken`
// for each frame that it passes. Those frames are still sent.
void send_pool_overtake(struct send_pool *pool, uint8_t kind);

// Checks the invariants that take a walk over all streams and frames.
void send_pool_audit(const struct send_pool *pool);
