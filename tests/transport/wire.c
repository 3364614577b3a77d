#include "tests/transport/wire.h"

#include <rte_eal.h>
#include <rte_mbuf.h>
#include <weir.h>

struct datagram {
	struct list node;
	uint64_t arrives_at;
	uint32_t size;
	uint32_t source;
	uint8_t bytes[];
};

uint64_t wire_random(struct wire *wire, uint64_t below) {
	wire->random_state = wire->random_state * 6364136223846793005U + 1442695040888963407U;
	return below > 0 ? (wire->random_state >> 24) % below : 0;
}

bool wire_happens(struct wire *wire, double chance) {
	return (double)wire_random(wire, 1000000) < chance * 1000000;
}

static uint16_t receive(struct port_queue *port, struct rte_mbuf **mbufs, uint64_t now) {
	struct wire_port *end = OWNER(port, struct wire_port, queue);
	uint16_t count = 0;
	LIST_EACH (node, &end->arriving) {
		struct datagram *datagram = OWNER(node, struct datagram, node);
		if (datagram->arrives_at > now || count == PORT_BURST)
			break;
		struct rte_mbuf *mbuf = mbufs[count++] = rte_pktmbuf_alloc(end->mempool);
		if (mbuf == NULL)
			abort();
		memcpy(rte_pktmbuf_append(mbuf, datagram->size), datagram->bytes, datagram->size);
		datagram_set_source_v4(mbuf, datagram->source, PORT_DEFAULT_UDP);
		list_remove(node);
		free(datagram);
	}
	return count;
}

// As GRO does, but it also ends batches at random.
static uint16_t receive_batches(struct port_queue *port, struct rte_mbuf **mbufs, uint64_t now) {
	struct wire_port *end = OWNER(port, struct wire_port, queue);
	struct rte_mbuf *singles[PORT_BURST], *batch = NULL;
	const uint16_t total = receive(port, singles, now);
	uint16_t count = 0;
	for (struct rte_mbuf **next = singles; next < singles + total; next++) {
		const uint16_t size = (*next)->data_len;
		if (batch == NULL || batch->data_len % batch->tso_segsz != 0 ||
		    size > min_u64(batch->tso_segsz, rte_pktmbuf_tailroom(batch)) ||
		    !ip_equal(datagram_source(batch).ip, datagram_source(*next).ip) ||
		    wire_happens(end->wire, 0.02)) {
			batch = rte_pktmbuf_alloc(end->run_pool);
			mbufs[count++] = batch != NULL ? batch : *next;
			if (batch == NULL)
				continue;
			batch->tso_segsz = size;
			datagram_copy_source(batch, *next);
		}
		memcpy(rte_pktmbuf_append(batch, size), rte_pktmbuf_mtod(*next, void *), size);
		rte_pktmbuf_free(*next);
	}
	return count;
}

static uint16_t room(struct port_queue *port) {
	(void)port;
	return PORT_BURST;
}

static void carry(const struct wire_port *from, struct wire_port *to, struct weir_bytes bytes) {
	struct wire *wire = from->wire;
	const struct faults *faults = &wire->faults;
	struct datagram *datagram = malloc(sizeof(*datagram) + bytes.size);
	to->busy_until = max_u64(to->busy_until, wire->now) + bytes.size * to->byte_time;
	*datagram = (struct datagram){
		.arrives_at = to->busy_until + faults->delay + wire_random(wire, faults->jitter),
		bytes.size,
		from - wire->ports + 1};
	memcpy(datagram->bytes, bytes.data, datagram->size);
	if (wire_happens(wire, faults->corrupt))
		datagram->bytes[wire_random(wire, datagram->size)] ^= 1 << wire_random(wire, 8);
	struct list *place = to->arriving.previous;
	while (place != &to->arriving &&
	       OWNER(place, struct datagram, node)->arrives_at > datagram->arrives_at)
		place = place->previous;
	list_insert_after(place, &datagram->node);
}

static void send_all(
	struct port_queue *port, const struct port_route *route, struct rte_mbuf **mbufs,
	uint16_t count, uint64_t now) {
	(void)now;
	const struct wire_port *from = OWNER(port, struct wire_port, queue);
	struct wire *wire = from->wire;
	const struct faults *faults = &wire->faults;
	for (uint32_t i = 0, at = 0; i < count;) {
		const struct rte_mbuf *mbuf = mbufs[i];
		REQUIRE(wire, mbuf->tso_segsz == 0 || port->sends_batches);
		const struct weir_bytes bytes = {
			rte_pktmbuf_mtod_offset(mbuf, void *, at),
			min_u64(mbuf->data_len - at,
		                mbuf->tso_segsz != 0 ? mbuf->tso_segsz : UINT16_MAX)};
		at = (at + bytes.size) % mbuf->data_len;
		i += at == 0;
		const bool too_big = faults->size_max != 0 && bytes.size > faults->size_max;
		const int copies = too_big || wire_happens(wire, faults->loss)
			? 0
			: 1 + wire_happens(wire, faults->duplicate);
		for (int copy = 0; copy < copies; copy++)
			carry(from, &wire->ports[ip_to_v4(route->ip) - 1], bytes);
	}
	rte_pktmbuf_free_bulk(mbufs, count);
}

static uint64_t flush(struct port_queue *port, uint64_t now) {
	(void)port, (void)now;
	return NEVER;
}

void wire_init(struct wire *wire, uint64_t seed, uint32_t mbufs) {
	static const struct port_ops ops = {receive, room, send_all, flush};
	static const struct port_ops batch_ops = {
		receive, room, send_all, flush, .receive_batches = receive_batches};
	static bool started;
	char *arguments[] = {"test",           "--no-huge",          "-m",
	                     "1024",           "--no-shconf",        "--no-pci",
	                     "--no-telemetry", "--log-level=*:error"};
	cr_assert(started || rte_eal_init(COUNT_OF(arguments), arguments) >= 0);
	started = true;
	*wire = (struct wire){{.delay = 20 * MICROSECOND}, SECOND, seed, seed};
	for (int i = 0; i < WIRE_PORTS; i++) {
		const char name[] = {(char)('a' + i), '\0'};
		// By the seed, a port takes batches or not, and has enough run buffers or too few.
		const bool batches = seed >> i & 1;
		const char run_name[] = {'r', name[0], '\0'};
		wire->ports[i] = (struct wire_port){
			{batches ? &batch_ops : &ops, -1, 256, .sends_batches = batches},
			wire,
			rte_pktmbuf_pool_create(
				name, mbufs, 0, PORT_MBUF_PRIVATE, RTE_PKTMBUF_HEADROOM + 1536,
				SOCKET_ID_ANY),
			rte_pktmbuf_pool_create(
				run_name, seed % 3 == 0 ? 3 : 63, 0, PORT_MBUF_PRIVATE,
				PORT_BATCH_ROOM, SOCKET_ID_ANY)};
		REQUIRE(wire, wire->ports[i].mempool != NULL && wire->ports[i].run_pool != NULL);
		list_init(&wire->ports[i].arriving);
	}
}

void wire_free(struct wire *wire) {
	for (struct wire_port *port = wire->ports; port < wire->ports + WIRE_PORTS; port++) {
		wire_drop_arriving(port);
		REQUIRE(wire, rte_mempool_full(port->mempool) && rte_mempool_full(port->run_pool));
		rte_mempool_free(port->run_pool);
		rte_mempool_free(port->mempool);
	}
}

void wire_draw_faults(struct wire *wire) {
	wire->faults.loss = (double)wire_random(wire, 20) / 100;
	wire->faults.duplicate = (double)wire_random(wire, 5) / 100;
	wire->faults.corrupt = (double)wire_random(wire, 3) / 100;
	wire->faults.delay = 5 * MICROSECOND << wire_random(wire, 10);
	wire->faults.jitter = wire_random(wire, 200 * MICROSECOND);
}

uint64_t wire_next_arrival(const struct wire_port *port) {
	return list_empty(&port->arriving)
		? NEVER
		: OWNER(port->arriving.next, struct datagram, node)->arrives_at;
}

void wire_drop_arriving(struct wire_port *port) {
	LIST_EACH (node, &port->arriving)
		free(node);
	list_init(&port->arriving);
}
