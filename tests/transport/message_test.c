// Streams of messages, in chosen situations.
#include "dataplane/transport/shared_layout.h"
#include "tests/transport/nodes.h"

#define NAME ((struct weir_bytes){"name", 4})

static uint8_t payload[64 * KIB];

static struct nodes *two_nodes(uint32_t frames) {
	struct nodes *nodes = nodes_new(1, frames);
	nodes_start(nodes, 0);
	nodes_start(nodes, 1);
	return nodes;
}

static int send_bytes(struct outgoing *out, uint32_t size) {
	struct unsent message = {payload, size};
	const int result = outgoing_send(out, &message);
	return result == WEIR_IO_AGAIN && message.begun ? outgoing_defer(out, message) : result;
}

// NULL if none has arrived.
static struct incoming *accept_at(struct nodes *nodes, uint32_t node) {
	struct weir_stream *stream = NULL;
	stream_node_accept(nodes->all[node], &stream);
	return as_incoming(stream);
}

static int receive_from(struct incoming *in) {
	return incoming_receive(in, &(struct weir_message){0});
}

static void fill_up(struct nodes *nodes, struct outgoing *out, uint32_t size) {
	for (int round = 0; round < 20; round++) {
		while (send_bytes(out, size) == WEIR_IO_OK)
			;
		nodes_run(nodes, 200 * MICROSECOND);
	}
}

// The messages that a stream carries in this time, if its reader takes them at once.
static uint64_t
run_stream(struct nodes *nodes, struct outgoing *out, struct incoming *in, uint64_t time) {
	uint64_t count = 0;
	for (const uint64_t until = nodes->wire.now + time; nodes->wire.now < until;) {
		while (send_bytes(out, KIB) == WEIR_IO_OK)
			;
		while (receive_from(in) == WEIR_IO_OK)
			count++;
		nodes_step(nodes, 0);
	}
	return count;
}

static void connect_stream(struct nodes *nodes, struct outgoing **out, struct incoming **in) {
	*out = nodes_open(nodes, 0, 1, NAME);
	while ((*in = accept_at(nodes, 1)) == NULL)
		nodes_step(nodes, MILLISECOND);
}

Test(messages, a_first_message_to_a_known_peer_takes_no_round_trip) {
	struct nodes *nodes = two_nodes(2048);
	nodes->wire.faults.delay = MILLISECOND;
	nodes_open(nodes, 0, 1, NAME);
	nodes_run(nodes, 100 * MILLISECOND);
	accept_at(nodes, 1);
	for (int i = 0; i < 200; i++) {
		struct outgoing *out = nodes_open(nodes, 0, 1, NAME);
		cr_assert(
			send_bytes(out, 1000) == WEIR_IO_OK && outgoing_finish(out) == WEIR_IO_OK);
		nodes_run(nodes, MILLISECOND + 5 * TICK);
		struct incoming *in = accept_at(nodes, 1);
		cr_assert(
			in != NULL && receive_from(in) == WEIR_IO_OK &&
				receive_from(in) == WEIR_IO_END,
			"%d", i);
		stream_close(&in->base);
		stream_close(&out->base);
		nodes_run(nodes, 3 * MILLISECOND);
	}
	nodes_free(nodes);
}

// A writer that the path holds back sends each message after a pause, and so flushes it.
Test(messages, a_slow_path_carries_full_frames_and_few_control_packets) {
	struct nodes *nodes = two_nodes(2048);
	struct outgoing *out = NULL;
	struct incoming *in = NULL;
	const uint64_t byte_time = nodes->wire.ports[1].byte_time = 160; // 50 Mb/s
	nodes->wire.faults.delay = 20 * MICROSECOND;
	connect_stream(nodes, &out, &in);
	run_stream(nodes, out, in, 500 * MILLISECOND);
	uint64_t bytes = 0;
	for (const uint64_t until = nodes->wire.now + 2 * SECOND; nodes->wire.now < until;) {
		while (send_bytes(out, KIB) == WEIR_IO_OK)
			outgoing_flush(out);
		while (receive_from(in) == WEIR_IO_OK)
			bytes += KIB;
		nodes_step(nodes, MILLISECOND);
	}
	// Headers leave 96%.
	cr_assert_geq(bytes * byte_time, 2 * SECOND / 1000 * 945, "%lu ns", bytes * byte_time);
	nodes_free(nodes);
}

Test(messages, stalled_streams_leave_a_neighbour_its_rate) {
	struct nodes *nodes = two_nodes(8192);
	struct outgoing *out = NULL;
	struct incoming *in = NULL;
	connect_stream(nodes, &out, &in);
	run_stream(nodes, out, in, 20 * MILLISECOND);
	const uint64_t alone = run_stream(nodes, out, in, 20 * MILLISECOND);
	// These have been fast, so they stall with all the credit that a stream can have.
	for (int i = 0; i < 4; i++) {
		struct outgoing *other_out = NULL;
		struct incoming *other_in = NULL;
		connect_stream(nodes, &other_out, &other_in);
		run_stream(nodes, other_out, other_in, 10 * MILLISECOND);
		fill_up(nodes, other_out, KIB);
		cr_assert_eq(stream_counters(&other_out->base).waiting, WEIR_WAIT_CREDIT);
	}
	run_stream(nodes, out, in, 20 * MILLISECOND);
	cr_assert_geq(run_stream(nodes, out, in, 20 * MILLISECOND), alone * 9 / 10);
	nodes_free(nodes);
}

Test(messages, a_stream_goes_on_when_stalled_ones_have_taken_all_they_can) {
	struct nodes *nodes = two_nodes(1024);
	static struct outgoing *stalled[2000];
	for (size_t i = 0; i < COUNT_OF(stalled); i++)
		stalled[i] = nodes_open(nodes, 0, 1, NAME);
	for (int round = 0; round < 50; round++) {
		for (size_t i = 0; i < COUNT_OF(stalled); i++)
			while (send_bytes(stalled[i], KIB) == WEIR_IO_OK)
				;
		nodes_run(nodes, MILLISECOND);
	}
	while (accept_at(nodes, 1) != NULL)
		;
	cr_assert(credit_pool_is_short(&nodes->all[1]->credits));
	struct outgoing *out = NULL;
	struct incoming *in = NULL;
	connect_stream(nodes, &out, &in);
	cr_assert_gt(run_stream(nodes, out, in, 20 * MILLISECOND), 1000);
	nodes_free(nodes);
}

// As a merge does. Each stream always has more to send, and there are far fewer buffers than
// streams.
Test(messages, a_hundred_thousand_streams_can_be_read_by_turns_within_a_small_budget) {
	enum { COUNT = 100000 };
	struct nodes *nodes = two_nodes(1024);
	static struct outgoing *outs[COUNT];
	static struct incoming *ins[COUNT];
	for (uint32_t i = 0; i < COUNT; i++) {
		outs[i] = nodes_open(nodes, 0, 1, (struct weir_bytes){&i, sizeof(i)});
		REQUIRE(&nodes->wire, send_bytes(outs[i], 100) == WEIR_IO_OK);
	}
	for (uint32_t i = 0; i < COUNT; i++)
		while ((ins[i] = accept_at(nodes, 1)) == NULL)
			nodes_step(nodes, MILLISECOND);
	// From the last to the first, so that the buffers are held by the streams that come last.
	for (uint32_t i = COUNT; i-- > 0;) {
		const uint64_t until = nodes->wire.now + SECOND;
		while (receive_from(ins[i]) != WEIR_IO_OK) {
			REQUIRE(&nodes->wire, nodes->wire.now < until);
			nodes_step(nodes, MILLISECOND);
		}
		send_bytes(outs[i], 100);
	}
	for (uint32_t i = 0; i < COUNT; i++) {
		stream_close(&outs[i]->base);
		stream_close(&ins[i]->base);
	}
	nodes_run(nodes, SECOND);
	nodes_require_idle(nodes, nodes->all[0]);
	nodes_require_idle(nodes, nodes->all[1]);
	nodes_free(nodes);
}

Test(messages, streams_beyond_the_limit_are_refused_until_some_close) {
	struct nodes *nodes = nodes_new(1, 1024);
	nodes->config.streams_max = 1000;
	nodes_start(nodes, 0);
	nodes_start(nodes, 1);
	static struct outgoing *outs[1001];
	for (size_t i = 0; i < COUNT_OF(outs); i++)
		outs[i] = nodes_open(nodes, 0, 1, NAME);
	nodes_run(nodes, 100 * MILLISECOND);
	cr_assert_eq(outgoing_flush(outs[999]), WEIR_IO_OK);
	cr_assert_eq(outgoing_flush(outs[1000]), WEIR_IO_REFUSED);
	cr_assert_not_null(strstr(outs[1000]->base.why, "max-streams"));
	stream_close(&accept_at(nodes, 1)->base);
	nodes_run(nodes, 10 * MILLISECOND);
	struct outgoing *later = nodes_open(nodes, 0, 1, NAME);
	nodes_run(nodes, 10 * MILLISECOND);
	cr_assert(outgoing_flush(later) == WEIR_IO_OK && later->stream.announced);
	nodes_free(nodes);
}

Test(messages, a_finished_stream_outlives_its_sender_and_a_broken_one_is_no_end) {
	struct nodes *nodes = two_nodes(1024);
	struct outgoing *outs[2];
	struct incoming *ins[2];
	for (int i = 0; i < 2; i++) {
		connect_stream(nodes, &outs[i], &ins[i]);
		send_bytes(outs[i], 5000);
	}
	outgoing_finish(outs[0]);
	cr_assert_eq(stream_node_drain(nodes->all[0]), WEIR_IO_AGAIN);
	nodes_run(nodes, 10 * MILLISECOND);
	cr_assert_eq(stream_node_drain(nodes->all[0]), WEIR_IO_OK);
	stream_node_shut_down(nodes->all[0]);
	while (!stream_node_has_left(nodes->all[0]))
		nodes_step(nodes, MILLISECOND);
	cr_assert_eq(receive_from(ins[0]), WEIR_IO_OK);
	cr_assert_eq(receive_from(ins[0]), WEIR_IO_END);
	cr_assert_eq(receive_from(ins[1]), WEIR_IO_OK);
	cr_assert_eq(receive_from(ins[1]), WEIR_IO_PEER_LOST);
	cr_assert_str_eq(ins[1]->base.why, "the peer has closed its node");
	nodes_free(nodes);
}

Test(messages, draining_reports_messages_that_a_closed_stream_has_lost) {
	struct nodes *nodes = two_nodes(1024);
	struct outgoing *out = NULL;
	struct incoming *in = NULL;
	connect_stream(nodes, &out, &in);
	fill_up(nodes, out, KIB);
	outgoing_finish(out);
	stream_close(&out->base);
	nodes_run(nodes, SECOND);
	cr_assert_eq(stream_node_drain(nodes->all[0]), WEIR_IO_AGAIN);
	nodes_kill(nodes, 1);
	nodes_run(nodes, 6 * SECOND);
	cr_assert_eq(stream_node_drain(nodes->all[0]), WEIR_IO_PEER_LOST);
	nodes_require_idle(nodes, nodes->all[0]);
	nodes_free(nodes);
}

Test(messages, a_restart_is_noticed_long_before_the_failure_timeout) {
	struct nodes *nodes = two_nodes(1024);
	struct outgoing *out = NULL;
	struct incoming *in = NULL;
	connect_stream(nodes, &out, &in);
	nodes_run(nodes, 10 * MILLISECOND);
	nodes_kill(nodes, 1);
	nodes_start(nodes, 1);
	send_bytes(out, 1);
	nodes_run(nodes, 50 * MILLISECOND);
	cr_assert_eq(outgoing_flush(out), WEIR_IO_PEER_LOST);
	connect_stream(nodes, &out, &in);
	cr_assert_gt(run_stream(nodes, out, in, 5 * MILLISECOND), 0);
	nodes_free(nodes);
}

Test(messages, a_wrong_key_is_refused_by_name_and_leaves_no_state) {
	static const uint8_t keys[2][CLUSTER_KEY_SIZE] = {{1}, {2}};
	struct nodes *nodes = nodes_new(1, 1024);
	for (uint32_t i = 0; i < 3; i++) {
		nodes->config.key = i < 2 ? keys[i] : NULL;
		nodes_start(nodes, i);
	}
	struct outgoing *wrong = nodes_open(nodes, 1, 0, NAME);
	struct outgoing *keyless = nodes_open(nodes, 2, 0, NAME);
	nodes_run(nodes, 500 * MILLISECOND);
	cr_assert_eq(nodes->all[0]->transport.link_count, 0);
	nodes_run(nodes, SECOND);
	cr_assert(
		outgoing_flush(wrong) == WEIR_IO_REFUSED &&
		strstr(wrong->base.why, "not the same"));
	cr_assert(
		outgoing_flush(keyless) == WEIR_IO_REFUSED &&
		strstr(keyless->base.why, "only one"));
	nodes_free(nodes);
}

Test(messages, a_slow_reader_has_little_on_its_way) {
	struct nodes *nodes = two_nodes(8192);
	struct outgoing *out = NULL;
	struct incoming *in = NULL;
	connect_stream(nodes, &out, &in);
	for (int i = 0; i < 1000; i++) {
		while (send_bytes(out, KIB) == WEIR_IO_OK)
			;
		receive_from(in);
		nodes_run(nodes, MILLISECOND);
	}
	cr_assert_leq(counter_get(&out->base.messages) - counter_get(&in->base.messages), 20);
	nodes_free(nodes);
}

static struct nodes *two_near_nodes(uint64_t seed) {
	struct nodes *nodes = nodes_new(seed, 1024);
	nodes->hosts[0] = nodes->hosts[1] = 1;
	nodes_start(nodes, 0);
	nodes_start(nodes, 1);
	return nodes;
}

Test(messages, shared_memory_shows_a_large_message_where_it_was_written) {
	struct nodes *nodes = two_near_nodes(1);
	struct outgoing *out = NULL;
	struct incoming *in = NULL;
	connect_stream(nodes, &out, &in);
	nodes_run(nodes, MILLISECOND);
	void *room = NULL;
	cr_assert_eq(outgoing_reserve(out, MIB, &room), WEIR_IO_OK);
	cr_assert(outgoing_commit(out, MIB) == WEIR_IO_OK && outgoing_flush(out) == WEIR_IO_OK);
	nodes_run(nodes, MILLISECOND);
	struct weir_message message;
	cr_assert(incoming_receive(in, &message) == WEIR_IO_OK && message.size == MIB);
	cr_assert_eq(message.data, room);
	nodes_free(nodes);
}

Test(messages, a_peer_that_takes_no_region_is_reached_over_the_network) {
	struct nodes *nodes = two_near_nodes(1);
	// It looks for offers in the wrong place.
	struct heap_regions elsewhere;
	heap_regions_init(&elsewhere);
	nodes->access[1].regions = &elsewhere;
	struct outgoing *out = NULL;
	struct incoming *in = NULL;
	connect_stream(nodes, &out, &in);
	cr_assert_gt(run_stream(nodes, out, in, 5 * MILLISECOND), 0);
	cr_assert_not(peer_counters(out->stream.link).shared_memory);
	nodes_free(nodes);
	cr_assert(heap_regions_free(&elsewhere));
}

// Returns whether the stream still works.
static bool use_through_garbage(struct nodes *nodes, struct outgoing *out, struct incoming *in) {
	int sent = WEIR_IO_OK;
	int received = WEIR_IO_OK;
	for (int i = 0; i < 50; i++)
		sent = send_bytes(out, wire_random(&nodes->wire, 4000));
	for (struct weir_message message;
	     (received = incoming_receive(in, &message)) > WEIR_IO_AGAIN &&
	     received != WEIR_IO_END;)
		for (size_t at = 0; at < message.size; at += 512)
			payload[0] ^= ((const uint8_t *)message.data)[at];
	nodes_step(nodes, MILLISECOND);
	return sent >= WEIR_IO_AGAIN && received == WEIR_IO_AGAIN;
}

Test(messages, garbage_in_shared_memory_crashes_nothing_and_the_peers_meet_again) {
	uint32_t named = 0;
	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct nodes *nodes = two_near_nodes(seed);
		struct wire *wire = &nodes->wire;
		nodes->allows_garbage = true;
		struct outgoing *out = NULL;
		struct incoming *in = NULL;
		connect_stream(nodes, &out, &in);
		const size_t spans[] = {
			offsetof(struct shared_header, returns), sizeof(struct shared_header), MIB};
		const size_t span = spans[seed % COUNT_OF(spans)];
		for (int step = 0; step < 300 && use_through_garbage(nodes, out, in); step++) {
			uint8_t *region = heap_region_at(&nodes->regions, wire_random(wire, 2));
			for (int i = 0; region != NULL && i < 1 + (int)(span / 4000); i++)
				region[wire_random(wire, span)] = wire_random(wire, 256);
		}
		nodes_run(nodes, 10 * SECOND);
		named += strstr(out->base.peer->why, "overwritten") != NULL ||
			strstr(in->base.peer->why, "overwritten") != NULL;
		if (out->base.peer->link == NULL) {
			while (accept_at(nodes, 1) != NULL)
				;
			connect_stream(nodes, &out, &in);
			REQUIRE(wire, run_stream(nodes, out, in, 5 * MILLISECOND) > 0);
		}
		nodes_free(nodes);
	}
	cr_assert_gt(named, 100);
}
