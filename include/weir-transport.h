// libweir-transport: reliable, ordered streams of messages between processes, under credit.
//
// A program opens a node at an address. It then opens streams to other nodes, which are its peers,
// and accepts the streams that they open. A stream is one-way and has a name. Each has its own
// credit, so a stream that is not being read holds up no other. weir-transport(3) is the manual.
//
// Errors: a call returns an enum weir_io. After one below WEIR_IO_AGAIN, weir_io_error() says why.
// Timeouts are nanoseconds: 0 does not wait, and WEIR_FOREVER has no limit.
// Threads: any thread may use a node. A stream is used by one thread at a time, except that any
// thread may cancel it or read its info and counters.
#ifndef WEIR_TRANSPORT_H
#define WEIR_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define WEIR_FOREVER INT64_C(-1)
#define WEIR_STREAM_NAME_MAX 255
#define WEIR_STREAM_EVENT_MAX 128
#define WEIR_ADDRESS_SIZE 64

struct weir_node;
struct weir_stream;
struct weir_kept;

enum weir_io {
	WEIR_IO_EVENT = 2, // weir_stream_receive has given an event in place of a message
	WEIR_IO_END = 1,   // the sender has finished the stream, and all of it has been received
	WEIR_IO_OK = 0,
	WEIR_IO_AGAIN = -1,     // the timeout has passed, and the call has had no effect
	WEIR_IO_CANCELLED = -2, // one of the stream's two ends has cancelled it
	WEIR_IO_PEER_LOST = -3, // the peer has died, restarted or closed, or cannot be reached
	WEIR_IO_REFUSED = -4,   // a limit has been reached, or the two nodes do not suit each other
	WEIR_IO_CLOSED = -5,    // this node has been shut down
	WEIR_IO_INVALID = -6,   // a wrong argument or setting, or a call out of order
	WEIR_IO_SYSTEM = -7,    // no memory, an address in use, or a device that does not start
};

// The cause of the calling thread's latest error. For a stream's error it names the peer. The text
// stays until the thread's next error.
const char *weir_io_error(void);

// ---- Nodes ----

// `address` is "HOST:port", or "HOST/prefix:port" on a DPDK device. HOST is a name, an IPv4 address
// or an IPv6 address in brackets. With port 0 the system chooses one.
// `settings` has "name=value" texts and ends with NULL, or is NULL.
int weir_node_open(const char *address, const char *const *settings, struct weir_node **node);
// As "IP:port".
const char *weir_node_address(const struct weir_node *node);

// Waits until the peers have acknowledged every stream that this node has finished. Returns
// WEIR_IO_PEER_LOST or WEIR_IO_REFUSED if a finished stream has lost messages, unless a call on
// that stream has already said so.
int weir_node_drain(struct weir_node *node, int64_t timeout);
// Tells the peers and releases the address, without draining. Calls that are waiting, and all later
// ones, return WEIR_IO_CLOSED. The node and its streams stay allocated.
void weir_node_shutdown(struct weir_node *node);
// Drains the node unless it has been shut down, and frees it with all its streams. Release its
// kept messages first. Returns the result of draining. NULL is allowed.
int weir_node_close(struct weir_node *node);

// Gives the next stream that a peer has opened to this node.
int weir_node_accept(struct weir_node *node, struct weir_stream **stream, int64_t timeout);

// ---- Event loops ----

// Gives a stream that needs attention: a new one, which this call accepts, or one on which a call
// has returned WEIR_IO_AGAIN and may now get further.
int weir_node_next(struct weir_node *node, struct weir_stream **stream, int64_t timeout);
// A descriptor for poll or epoll. When it is readable, call weir_node_next with a timeout of 0
// until that returns WEIR_IO_AGAIN. Returns an error, below 0, if it cannot be made.
int weir_node_fd(struct weir_node *node);
// Receives, runs the timers and sends, once. Every call that waits does this too.
int weir_node_poll(struct weir_node *node);
// Makes one call of weir_node_next, which is waiting now or comes later, return WEIR_IO_AGAIN in
// place of waiting. With this, another thread can hand work to the thread of an event loop.
void weir_node_interrupt(struct weir_node *node);

// ---- Both ends of a stream ----

struct weir_stream_info {
	const void *name; // followed by a zero byte
	size_t name_size;
	const char *peer; // as "IP:port"
	bool sending;
	void *data; // the program's own; NULL at first
};

struct weir_stream_info *weir_stream_info(struct weir_stream *stream);
// Ends the stream at once, at both ends. The receiver has then had a prefix of its messages.
void weir_stream_cancel(struct weir_stream *stream);
// Frees the handle. A stream that has been finished is still delivered. One that has been neither
// finished nor received to its end is cancelled. NULL is allowed.
void weir_stream_close(struct weir_stream *stream);

// ---- Sending ----

// Never waits. If the peer turns out to be absent or full, the stream's later calls say so.
int weir_stream_open(
	struct weir_node *node, const char *peer, const void *name, size_t name_size,
	struct weir_stream **stream);

// Sends a copy of a message of up to 1 GiB. It takes all of the message or none. If the timeout
// passes in the middle, it keeps a copy of the rest and returns WEIR_IO_OK.
int weir_stream_send(struct weir_stream *stream, const void *data, size_t size, int64_t timeout);

struct weir_part {
	const void *data;
	size_t size;
};

// Sends one message that is made of several parts, such as a header and a body. It waits only until
// it can begin, and keeps a copy of whatever then finds no room.
int weir_stream_send_parts(
	struct weir_stream *stream, const struct weir_part *parts, size_t count, int64_t timeout);

// Gives room in which to write a message of up to `size` bytes. If the message fits in a packet,
// the room is in that packet. The stream's next call must be weir_stream_commit, with the real
// size.
int weir_stream_reserve(struct weir_stream *stream, size_t size, void **room, int64_t timeout);
int weir_stream_commit(struct weir_stream *stream, size_t size);

// Sends a message from the program's own buffer, as credit arrives. It waits only if 64 buffers are
// lent already. If it returns WEIR_IO_OK, `release` is called once when the buffer is no longer
// needed, perhaps at once and perhaps on another thread. `release` must not call this library.
int weir_stream_lend(
	struct weir_stream *stream, const void *data, size_t size, void (*release)(void *context),
	void *context, int64_t timeout);

// Sends a packet that is only partly filled now. That also happens after buffers.flush-timeout,
// when a thread waits on this node, and for a message that follows a pause.
int weir_stream_flush(struct weir_stream *stream);

// Sends an event, which needs no credit and overtakes the messages that have not been received yet.
// It waits until the stream's previous event has been received.
int weir_stream_send_event(
	struct weir_stream *stream, const void *data, size_t size, int64_t timeout);

// Ends the stream after the messages sent so far. Never waits.
int weir_stream_finish(struct weir_stream *stream);

enum weir_until {
	WEIR_UNTIL_DELIVERED, // the peer's node has acknowledged all of it
	WEIR_UNTIL_READ,      // the peer's program has received all of it, and has closed it
};

// For a stream that has been finished.
int weir_stream_wait(struct weir_stream *stream, enum weir_until until, int64_t timeout);

// ---- Receiving ----

struct weir_message {
	const void *data; // not aligned
	size_t size;
	// For an event: this many of the messages that follow it were sent before it.
	uint64_t overtook;
};

// Gives the next message or event, which stays valid until the next call that receives from the
// stream or closes it. Returns WEIR_IO_END only if the stream was finished and nothing is missing.
int weir_stream_receive(struct weir_stream *stream, struct weir_message *message, int64_t timeout);

// Makes the message that was received last stay valid until weir_kept_release. A message is copied,
// and `message->data` changed, only if it is small or too many packets are being kept.
int weir_stream_keep(
	struct weir_stream *stream, struct weir_message *message, struct weir_kept **kept);
// From any thread.
void weir_kept_release(struct weir_kept *kept);

// ---- Debloating the program's own queues ----

// Gives the bytes that should be on their way to a consumer, if they are to take it `target`
// nanoseconds. Since `limit` was given, the consumer has read `bytes`, and has had input at hand
// for `time` nanoseconds. Returns 0 if that is too little to judge by: call again with larger
// totals.
uint64_t weir_debloat_limit(uint64_t limit, uint64_t bytes, uint64_t time, uint64_t target);

// ---- Counters ----
//
// These structs grow at their end, so each call takes the size of the caller's.

// What a stream waits for.
enum weir_wait {
	WEIR_WAIT_NOTHING,
	WEIR_WAIT_PEER,     // the connection to its peer, or that peer's permission for a stream
	WEIR_WAIT_CREDIT,   // its receiver, which has not read enough
	WEIR_WAIT_NETWORK,  // acknowledgements
	WEIR_WAIT_MEMORY,   // this node's buffers.memory
	WEIR_WAIT_MESSAGE,  // its sender
	WEIR_WAIT_KINDS = 8 // leaves room for more
};

struct weir_stream_counters {
	uint64_t messages;
	uint64_t bytes;
	uint64_t frames_queued; // that wait for credit, or to be read
	uint64_t credits;       // frames that the sender may send
	uint64_t debloat_limit; // at the receiver: the bytes that may be on their way; 0 if unknown
	uint64_t waiting;       // an enum weir_wait: why the latest call waited or still waits
	uint64_t waited[WEIR_WAIT_KINDS]; // nanoseconds, by enum weir_wait
};

struct weir_peer_counters {
	char address[WEIR_ADDRESS_SIZE];
	uint64_t connected; // 0 or 1
	uint64_t streams;   // in both directions
	uint64_t frames_sent;
	uint64_t frames_resent;
	uint64_t frames_received;
	uint64_t packets_dropped;   // on arrival
	uint64_t round_trip;        // smoothed, in nanoseconds
	uint64_t congestion_window; // frames
	uint64_t silence;           // nanoseconds since it was last heard
	uint64_t shared_memory;     // 1 if this node sends to it through shared memory
	uint64_t mtu;               // the largest IP packet that the path to it is known to carry
};

struct weir_node_counters {
	uint64_t peers;
	uint64_t streams_sending;
	uint64_t streams_receiving;
	uint64_t memory_limit; // buffers.memory
	uint64_t memory_used;  // by frames that are filled or granted
	uint64_t packets_dropped;
};

void weir_stream_counters(
	struct weir_stream *stream, struct weir_stream_counters *counters, size_t size);
// Fills in up to `capacity` elements of `size` bytes each. Returns the number of peers.
size_t weir_peer_counters(
	struct weir_node *node, struct weir_peer_counters *peers, size_t capacity, size_t size);
void weir_node_counters(struct weir_node *node, struct weir_node_counters *counters, size_t size);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
