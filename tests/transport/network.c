#include "tests/transport/network.h"

#include <criterion/criterion.h>
#include <rte_eal.h>

#define DATAGRAM_MAX 1472
#define MEMPOOL_SIZE 8191
#define TICK (10 * MICROSECOND)
#define IDLE_TICK_MAX MILLISECOND
#define EXCLUSIVE 2
#define FLOATING 40

// Criterion reports each assertion to its runner, which is too slow for these.
#define REQUIRE(condition) \
	do { \
		if (!(condition)) \
			cr_assert_fail("seed %lu: %s", network->seed, #condition); \
	} while (0)

struct datagram {
	struct list node;
	uint64_t arrives_at;
	uint32_t size;
	uint8_t bytes[];
};

uint64_t network_random(struct network *network, uint64_t below) {
	network->random_state = network->random_state * 6364136223846793005U + 1442695040888963407U;
	return below > 0 ? (network->random_state >> 24) % below : 0;
}

static bool happens(struct network *network, double chance) {
	return (double)network_random(network, 1000000) < chance * 1000000;
}

// ---- The port ----

static uint16_t receive(struct port_queue *port, struct rte_mbuf **mbufs, uint64_t now) {
	struct end *end = OWNER(port, struct end, port);
	uint16_t count = 0;
	LIST_EACH (node, &end->arriving) {
		struct datagram *datagram = OWNER(node, struct datagram, node);
		if (datagram->arrives_at > now || count == PORT_BURST)
			break;
		struct rte_mbuf *mbuf = mbufs[count++] = rte_pktmbuf_alloc(end->network->mempool);
		if (mbuf == NULL)
			abort();
		memcpy(rte_pktmbuf_append(mbuf, datagram->size), datagram->bytes, datagram->size);
		list_remove(node);
		free(datagram);
	}
	return count;
}

static uint16_t room(struct port_queue *port) {
	(void)port;
	return PORT_BURST;
}

static void carry(struct network *network, struct end *to, const struct rte_mbuf *mbuf) {
	const struct faults *faults = &network->faults;
	struct datagram *datagram = malloc(sizeof(*datagram) + mbuf->data_len);
	*datagram = (struct datagram){
		.arrives_at =
			network->now + faults->delay + network_random(network, faults->jitter),
		mbuf->data_len};
	memcpy(datagram->bytes, rte_pktmbuf_mtod(mbuf, void *), datagram->size);
	if (happens(network, faults->corrupt))
		datagram->bytes[network_random(network, datagram->size)] ^= 1
			<< network_random(network, 8);
	struct list *place = to->arriving.previous;
	while (place != &to->arriving &&
	       OWNER(place, struct datagram, node)->arrives_at > datagram->arrives_at)
		place = place->previous;
	list_insert_after(place, &datagram->node);
}

// Everything lands on a node's first queue, which hands off what is for the second.
static void send_all(
	struct port_queue *port, const struct port_route *route, struct rte_mbuf **mbufs,
	uint16_t count, uint64_t now) {
	(void)now;
	struct network *network = OWNER(port, struct end, port)->network;
	const struct faults *faults = &network->faults;
	for (uint16_t i = 0; i < count; i++) {
		const bool too_big = faults->size_max != 0 && mbufs[i]->data_len > faults->size_max;
		const int copies = too_big || happens(network, faults->loss)
			? 0
			: 1 + happens(network, faults->duplicate);
		for (int copy = 0; copy < copies; copy++)
			carry(network, &network->ends[route->node * TEST_QUEUES], mbufs[i]);
	}
	rte_pktmbuf_free_bulk(mbufs, count);
}

static uint64_t flush(struct port_queue *port, uint64_t now) {
	(void)port, (void)now;
	return NEVER;
}

// ---- The application. It polls, so most callbacks have nothing to do. ----

static void ignore_frame(struct receive_stream *stream, const struct frame *frame) {
	(void)stream, (void)frame;
}

static void ignore_status(struct receive_stream *stream) {
	(void)stream;
}

static void ignore_progress(struct send_pool *pool) {
	(void)pool;
}

static void ignore_transport(struct transport *transport) {
	(void)transport;
}

static void count_overtaken(struct send_stream *stream, const struct frame *frame) {
	(void)frame;
	OWNER(stream->pool, struct flow, pool)->readers[stream - stream->pool->streams].overtaken++;
}

static void draw_random(struct transport *transport, void *bytes, size_t size) {
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] =
			network_random(OWNER(transport, struct end, transport)->network, 256);
}

// A frame's number decides its size, its bytes and its format.
static uint32_t size_of(uint32_t number, uint32_t payload_max) {
	return 1 + number * 2654435761U % payload_max;
}

static void write_frames(struct flow *flow) {
	struct send_pool *pool = &flow->pool;
	bool all = true;
	pool->refused = NULL;
	for (uint32_t i = 0; i < FLOW_STREAMS; i++) {
		uint32_t *number = &flow->frames_written[i];
		for (uint32_t size; *number < flow->frames_wanted &&
		     send_pool_renew(pool, i, *number, size = size_of(*number, pool->payload_max));
		     ++*number) {
			pool->cursors[i].at =
				(uint8_t *)memset(pool->cursors[i].at, (int)(*number + i), size) +
				size;
			send_stream_seal(&pool->streams[i]);
		}
		all &= *number == flow->frames_wanted;
	}
	if (all && !flow->finished)
		send_pool_finish(pool);
	flow->finished = all;
}

static bool read_frame(struct network *network, struct flow *flow, uint32_t index) {
	struct stream_reader *reader = &flow->readers[index];
	const struct frame *frame = receive_stream_head(&reader->stream);
	if (frame == NULL || reader->stalled || flow->busy_until > network->now)
		return false;
	const uint32_t number = reader->frames_read++;
	const uint8_t *bytes = frame_payload(frame);
	REQUIRE(frame->data->format == number &&
	        frame->size == size_of(number, flow->pool.payload_max));
	REQUIRE(bytes[0] == (uint8_t)(number + index) &&
	        memcmp(bytes, bytes + 1, frame->size - 1) == 0);
	receive_stream_count_read(&reader->stream, 1, frame->size);
	debloat_update(&flow->debloater, flow->read_time, FLOW_STREAMS);
	flow->busy_until = network->now + flow->read_time;
	rte_pktmbuf_free(receive_stream_pop(&reader->stream));
	return true;
}

// Returns whether all its streams have been read to their end.
static bool serve_flow(struct network *network, struct flow *flow) {
	write_frames(flow);
	for (bool any = true; any;) {
		const uint32_t first = network_random(network, FLOW_STREAMS);
		any = false;
		for (uint32_t i = 0; i < FLOW_STREAMS; i++)
			any |= read_frame(network, flow, (first + i) % FLOW_STREAMS);
	}
	send_pool_audit(&flow->pool);
	credit_pool_audit(&flow->credits);
	bool ended = true;
	for (const struct stream_reader *reader = flow->readers;
	     reader < flow->readers + FLOW_STREAMS; reader++) {
		const bool at_end =
			receive_stream_ends_at(&reader->stream, reader->stream.consumed);
		REQUIRE(!at_end || reader->frames_read == flow->frames_wanted);
		ended &= at_end;
	}
	return ended;
}

// ---- The network ----

static struct rte_mempool *the_mempool(void) {
	static struct rte_mempool *mempool;
	char *arguments[] = {"test",     "--no-huge",      "--no-shconf",
	                     "--no-pci", "--no-telemetry", "--log-level=*:error"};
	if (mempool == NULL && rte_eal_init(COUNT_OF(arguments), arguments) >= 0)
		mempool = rte_pktmbuf_pool_create(
			"test", MEMPOOL_SIZE, 0, PORT_MBUF_PRIVATE, RTE_MBUF_DEFAULT_BUF_SIZE,
			SOCKET_ID_ANY);
	cr_assert(mempool != NULL);
	return mempool;
}

struct network *network_new(uint64_t seed, bool keyed) {
	static const struct transport_callbacks callbacks = {
		ignore_frame,     ignore_status,    ignore_progress, count_overtaken,
		ignore_transport, ignore_transport, draw_random};
	static const struct port_ops ops = {receive, room, send_all, flush};
	static const uint32_t first_queue[TEST_NODES + 1] = {
		0, TEST_QUEUES, 2 * TEST_QUEUES, TEST_ENDS};
	static const uint8_t key[CLUSTER_KEY_SIZE] = {1};
	struct network *network = malloc(sizeof(*network));
	*network = (struct network){{.delay = 20 * MICROSECOND}, SECOND, seed, seed, the_mempool()};
	for (uint32_t i = 0; i < TEST_ENDS; i++) {
		struct end *end = &network->ends[i];
		*end = (struct end){.port = {&ops, -1, 256}, network};
		list_init(&end->arriving);
		network->transports[i] = &end->transport;
		const struct transport_config config = {
			&callbacks,
			i / TEST_QUEUES,
			i % TEST_QUEUES,
			TEST_NODES,
			first_queue,
			network->transports + first_queue[i / TEST_QUEUES],
			.receive_streams = FLOWS_MAX * FLOW_STREAMS,
			.send_streams = FLOWS_MAX * FLOW_STREAMS,
			.event_kinds = 2,
			.datagram_max = DATAGRAM_MAX,
			.failure_timeout = 5 * SECOND,
			.key = keyed ? key : NULL,
			.pool = network->mempool,
			.port = &end->port};
		cr_assert_eq(transport_init(&end->transport, &config, &(struct weir_error){0}), 0);
	}
	return network;
}

void network_free(struct network *network) {
	for (struct end *end = network->ends; end < network->ends + TEST_ENDS; end++) {
		transport_free(&end->transport);
		LIST_EACH (node, &end->arriving)
			free(node);
	}
	for (struct flow *flow = network->flows; flow < network->flows + network->flow_count;
	     flow++) {
		send_pool_free(&flow->pool);
		for (uint32_t i = 0; i < FLOW_STREAMS; i++)
			receive_stream_free(&flow->readers[i].stream);
	}
	REQUIRE(rte_mempool_full(network->mempool));
	free(network);
}

struct link *network_link(struct network *network, uint32_t from, uint32_t to) {
	const struct port_route route = {.node = to / TEST_QUEUES};
	return transport_link(
		network->transports[from], &route, to % TEST_QUEUES, &(struct weir_error){0});
}

struct flow *network_add_flow(
	struct network *network, uint32_t from, uint32_t to, uint32_t frames,
	uint64_t debloat_target) {
	struct flow *flow = &network->flows[network->flow_count++];
	struct transport *sender = network->transports[from];
	const struct transport *receiver = network->transports[to];
	flow->frames_wanted = frames;
	debloat_init(&flow->debloater, debloat_target, MILLISECOND, transport_payload_max(sender));
	credit_pool_init(&flow->credits, &flow->debloater, EXCLUSIVE, FLOATING);
	const struct send_pool_config config = {
		FLOW_STREAMS, FLOATING, EXCLUSIVE, flow->debloater.limits};
	cr_assert_eq(send_pool_init(&flow->pool, sender, &config, &(struct weir_error){0}), 0);
	for (uint32_t i = 0; i < FLOW_STREAMS; i++) {
		const uint32_t senders_number = sender->send_stream_count;
		send_pool_open(
			&flow->pool, network_link(network, from, to),
			receiver->receive_stream_count);
		receive_stream_open(
			&flow->readers[i].stream, &flow->credits, network_link(network, to, from),
			senders_number);
	}
	return flow;
}

bool network_run(struct network *network, uint64_t duration) {
	for (const uint64_t until = network->now + duration; network->now < until;) {
		uint64_t due = network->now + IDLE_TICK_MAX;
		bool ended = network->flow_count > 0;
		for (struct end *end = network->ends; end < network->ends + TEST_ENDS; end++)
			if (!end->dead && transport_receive(&end->transport, network->now) > 0)
				due = 0;
		for (struct flow *flow = network->flows;
		     flow < network->flows + network->flow_count; flow++) {
			ended &= serve_flow(network, flow);
			due = min_u64(
				due, flow->busy_until > network->now ? flow->busy_until : NEVER);
		}
		for (struct end *end = network->ends; end < network->ends + TEST_ENDS; end++)
			if (!end->dead)
				due = min_u64(
					due, transport_transmit(&end->transport, network->now));
		for (struct end *end = network->ends; end < network->ends + TEST_ENDS; end++)
			if (!end->dead && !list_empty(&end->arriving))
				due =
					min_u64(due,
				                OWNER(end->arriving.next, struct datagram, node)
				                        ->arrives_at);
		if (ended)
			return true;
		network->now = max_u64(due, network->now + TICK);
	}
	return false;
}
