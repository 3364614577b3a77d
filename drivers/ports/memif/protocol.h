// Version 2.0 of the memif protocol, as VPP and DPDK speak it. A client offers shared memory with
// rings in it to a server over a Unix socket.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define MEMIF_VERSION 0x0200
#define MEMIF_COOKIE 0x3E31F20
#define MEMIF_RING_TO_SERVER 1 // in a ring's message
#define MEMIF_RING_POLLED 1    // in a ring: its reader wants no interrupts
#define MEMIF_CHAINED 1        // in a slot

enum memif_type {
	MEMIF_ACK = 1,
	MEMIF_HELLO,
	MEMIF_INIT,
	MEMIF_ADD_REGION,
	MEMIF_ADD_RING,
	MEMIF_CONNECT,
	MEMIF_CONNECTED,
	MEMIF_DISCONNECT,
};

#pragma pack(push, 1)
struct memif_message {
	uint16_t type;
	union {
		struct {
			char name[32];
			uint16_t oldest_version;
			uint16_t newest_version;
			uint16_t last_region;
			uint16_t rings_to_client;
			uint16_t rings_to_server;
			uint8_t slots_log2_max;
		} hello;
		struct {
			uint16_t version;
			uint32_t interface;
			uint8_t mode; // 0 for Ethernet
		} init;
		struct {
			uint16_t index;
			uint64_t size;
		} region;
		struct {
			uint16_t flags;
			uint16_t index;
			uint16_t region;
			uint32_t offset;
			uint8_t slots_log2;
		} ring;
		uint8_t whole[126];
	};
};
#pragma pack(pop)

struct memif_slot {
	uint16_t flags;
	uint16_t region;
	uint32_t length; // of the frame; in an empty slot toward the client, of the buffer
	uint32_t offset;
	uint32_t metadata;
};

// The client moves `head` and the server `tail`. Toward the server, the slots between them hold
// frames; toward the client, empty buffers.
struct memif_ring {
	uint32_t cookie;
	uint16_t flags;
	_Atomic uint16_t head;
	_Alignas(64) _Atomic uint16_t tail;
	_Alignas(64) struct memif_slot slots[];
};
