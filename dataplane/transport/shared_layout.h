// The layout of a shared region. docs/wire.md is the specification.
//
// The sender writes a frame's payload into a buffer of the region, and puts a descriptor in the
// ring. The receiver reads the payload where it lies, and later puts the buffer's id in the ring of
// returns. The other process can write anywhere in the region at any time, so each end copies a
// field out before it checks and uses it, and keeps its own bookkeeping in private memory.
#pragma once

#include "dataplane/transport/wire.h"

#include <stdatomic.h>
#include <stddef.h>

#define SHARED_MAGIC UINT64_C(0x316d687372696577) // "weirshm1"
#define SHARED_DESCRIPTORS 1024
#define SHARED_RETURNS 4096
#define SHARED_ALIGNMENT 64 // of buffers

struct shared_content {
	uint32_t buffer; // an id that only the sender interprets
	uint32_t offset; // from the region's start, in units of SHARED_ALIGNMENT
	uint32_t size;
	uint8_t type;          // WIRE_DATA, or WIRE_CONTROL for a buffer of control frames
	struct wire_data data; // with WIRE_DATA
};

struct shared_descriptor {
	// Counts from 1, and is written last.
	_Alignas(64) _Atomic uint64_t number;
	struct shared_content content;
};

// Fields that different ends write, or that are written at different rates, have separate cache
// lines.
struct shared_header {
	_Atomic uint64_t magic;
	atomic_uchar accepted;
	// An end sets its flag before it sleeps. The other clears it, and sends a packet to wake
	// it.
	_Alignas(128) atomic_uchar receiver_sleeps;
	_Alignas(128) atomic_uchar sender_sleeps;
	// The receiver writes these totals.
	_Alignas(128) _Atomic uint64_t taken;     // descriptors, which serves as the ack
	_Atomic uint64_t returned;                // buffers
	_Alignas(128) _Atomic uint64_t reclaimed; // returns that the sender has read
	_Alignas(128) _Atomic uint32_t returns[SHARED_RETURNS];
	struct shared_descriptor descriptors[SHARED_DESCRIPTORS];
};

static_assert(offsetof(struct shared_header, descriptors) == 17024, "as docs/wire.md says");
