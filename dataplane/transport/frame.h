// The bookkeeping for a data frame. It lies in the private area of the frame's mbuf, so that queues
// of frames need no memory of their own.
#pragma once

#include "dataplane/base/list.h"
#include "dataplane/transport/port.h"
#include "dataplane/transport/wire.h"

#include <rte_mbuf.h>

enum retransmittable_kind {
	ITEM_DATA,
	ITEM_CREDIT,
	ITEM_STATUS,
	ITEM_LINK_CREDIT,
	ITEM_PROBE,
	ITEM_CLOSE
};

// Something that a link sends again until it is acknowledged. That is a data frame, or a control
// frame whose content is written afresh for each try.
struct retransmittable {
	struct list node;
	uint64_t packet; // of the try in flight; 0 if there is none
	uint64_t sent_at;
	uint8_t kind;
	uint8_t losses;
};

struct frame {
	struct retransmittable item;
	struct send_stream *sender; // on the sending side
	struct wire_data *data;     // followed by the payload, unless that is in shared memory
	uint32_t size;              // of the payload
};

// In shared memory, a frame is not bound to the size of a packet.
#define SHARED_FRAME_MAX ((1U << 20) + 64)

static_assert(sizeof(struct frame) <= PORT_MBUF_PRIVATE, "the private area holds a frame");

// Where an outgoing datagram starts in its mbuf. It puts the payload on a cache line and leaves
// headroom for the port's headers.
#define DATAGRAM_OFFSET (128 - WIRE_DATA_OVERHEAD)
static_assert(DATAGRAM_OFFSET % 2 == 0, "an Ethernet header starts at an even address");

static inline struct frame *frame_of(struct rte_mbuf *mbuf) {
	return (struct frame *)(mbuf + 1);
}

static inline struct rte_mbuf *frame_mbuf(struct frame *frame) {
	return (struct rte_mbuf *)frame - 1;
}

static inline struct frame *frame_at(struct list *node) {
	return OWNER(node, struct frame, item.node);
}

static inline uint8_t *frame_payload(const struct frame *frame) {
	const struct rte_mbuf *mbuf = (const struct rte_mbuf *)frame - 1;
	return RTE_MBUF_HAS_EXTBUF(mbuf) ? mbuf->buf_addr : (void *)(frame->data + 1);
}

static inline struct wire_header *datagram_header(const struct rte_mbuf *mbuf) {
	return (struct wire_header *)((uint8_t *)mbuf->buf_addr + DATAGRAM_OFFSET);
}

// Where the payload of an outgoing frame starts in its mbuf.
static inline uint8_t *mbuf_payload(const struct rte_mbuf *mbuf) {
	return (uint8_t *)datagram_header(mbuf) + WIRE_DATA_OVERHEAD;
}

static inline void datagram_finish(struct rte_mbuf *mbuf, uint32_t size) {
	mbuf->data_off = DATAGRAM_OFFSET;
	mbuf->data_len = size;
	mbuf->pkt_len = size;
}

static inline void frames_free(struct list *frames) {
	LIST_EACH (node, frames)
		rte_pktmbuf_free(frame_mbuf(frame_at(node)));
	list_init(frames);
}
