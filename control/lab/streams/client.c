// The end of `weir bench streams` that sends, and that reports the figures. After a failure it
// leaves its streams for the node to free.
#include "control/base/json.h"
#include "control/lab/round_trips.h"
#include "control/lab/streams/session.h"
#include "dataplane/base/error.h"

#include <stdlib.h>

// A stalled stream is taken to be full once it has accepted nothing for this long.
#define FILL_TIME (20 * MILLISECOND)

struct stream_client {
	struct stream_session *session;
	const struct stream_trial *trial;
	json_t *result;
	// When the current interval began, and the messages or requests that it has had.
	uint64_t shown_at;
	uint64_t count;
};

static void begin_interval(struct stream_client *client, uint64_t now) {
	client->shown_at = now;
	client->count = 0;
}

// Counts messages that have been sent or, with `answered`, requests that have had their response.
static void count_sent(struct stream_client *client, uint64_t count, bool answered, uint64_t now) {
	const struct stream_trial *trial = client->trial;
	client->count += count;
	if (trial->interval == 0 || now - client->shown_at < trial->interval)
		return;
	const double rate =
		arrivals_per_second((struct arrivals){client->count, now - client->shown_at});
	json_t *figures = answered ? json_pack("{sf}", "round_trips_per_second", rate)
				   : json_pack(
					     "{sf sf}", "messages_per_second", rate, "payload_gbps",
					     rate * (double)trial->order.message_size * 8 / 1e9);
	json_object_set_new(
		figures, "elapsed",
		json_real((double)(now - client->session->started_at) / SECOND));
	trial->show(trial->context, figures);
	json_decref(figures);
	begin_interval(client, now);
}

static int
open_stream(struct stream_client *client, const char *name, struct weir_stream **stream) {
	struct stream_session *session = client->session;
	return AWAIT(
		session,
		weir_stream_open(session->node, client->trial->server, name, strlen(name), stream));
}

static int finish_stream(struct stream_session *session, struct weir_stream *stream) {
	const int result = AWAIT(session, weir_stream_finish(stream));
	weir_stream_close(stream);
	return result;
}

static int receive_answer(struct stream_session *session, struct weir_message *message) {
	if (session->answers == NULL &&
	    AWAIT(session, weir_node_accept(session->node, &session->answers, WAIT_SLICE)) < 0)
		return -1;
	*message = (struct weir_message){0};
	return AWAIT(session, weir_stream_receive(session->answers, message, WAIT_SLICE));
}

static bool goes_on(const struct stream_client *client, uint64_t now, uint64_t end) {
	return now < end && client->session->stop->presses == 0;
}

// ---- Round trips ----

static int
request(struct stream_session *session, struct weir_stream *stream, size_t size, uint64_t number) {
	struct weir_message message;
	if (session_send(session, stream, size, number) < 0 ||
	    receive_answer(session, &message) < 0)
		return -1;
	return session_check(session, message, size, number);
}

static int request_on_new_stream(struct stream_client *client, size_t size) {
	struct weir_stream *stream = NULL;
	if (open_stream(client, STREAM_ECHO, &stream) < 0 ||
	    request(client->session, stream, size, 0) < 0)
		return -1;
	return finish_stream(client->session, stream);
}

// With a NULL stream, each request opens and finishes one.
static int time_requests(
	struct stream_client *client, struct weir_stream *stream, uint64_t pause,
	struct histogram *times) {
	const struct rate_order *order = &client->trial->order;
	const uint64_t start = clock_now() + order->warm_up;
	begin_interval(client, clock_now());
	for (uint64_t number = 0, now = 0;
	     goes_on(client, now, times->count > 0 ? start + order->duration : NEVER); number++) {
		const struct timespec span = clock_span(pause);
		if (pause > 0)
			nanosleep(&span, NULL);
		const uint64_t sent_at = clock_now();
		if ((stream != NULL ? request(client->session, stream, order->message_size, number)
		                    : request_on_new_stream(client, order->message_size)) < 0)
			return -1;
		now = clock_now();
		if (sent_at >= start)
			histogram_add(times, now - sent_at);
		count_sent(client, 1, true, now);
	}
	return 0;
}

static int measure_round_trips(
	struct stream_client *client, const char *key, bool new_streams, uint64_t pause) {
	struct weir_stream *stream = NULL;
	if (!new_streams && open_stream(client, STREAM_ECHO, &stream) < 0)
		return -1;
	struct histogram *times = calloc_or_fail(sizeof(*times), client->session->error);
	const int result = times != NULL ? time_requests(client, stream, pause, times) : -1;
	if (result == 0 && times->count > 0)
		json_object_set_new(client->result, key, round_trips_summary(times));
	free(times);
	return result == 0 && stream != NULL ? finish_stream(client->session, stream) : result;
}

static int measure_new_streams(struct stream_client *client) {
	if (measure_round_trips(client, "new_stream_round_trip", true, 0) < 0)
		return -1;
	const json_t *on_new = json_object_get(client->result, "new_stream_round_trip");
	const json_t *on_open = json_object_get(client->result, "round_trip");
	if (on_new != NULL)
		json_object_set_new(
			client->result, "new_stream_extra_us",
			json_real(number_at(on_new, "p50_us") - number_at(on_open, "p50_us")));
	return 0;
}

// ---- Rates ----

static int send_in_place(
	struct stream_session *session, struct weir_stream *stream, size_t size, uint64_t number) {
	void *room = NULL;
	if (AWAIT(session, weir_stream_reserve(stream, size, &room, WAIT_SLICE)) < 0)
		return -1;
	work_write(room, size, number);
	return AWAIT(session, weir_stream_commit(stream, size));
}

// The streams take turns, with one message each.
static int send_data(struct stream_client *client, struct weir_stream **streams) {
	const struct rate_order order = client->trial->order;
	const uint64_t batch = work_batch(order.message_size);
	uint64_t now = clock_now(), turn = 0, number = 0;
	const uint64_t end = now + order.warm_up + order.duration;
	begin_interval(client, now);
	do {
		for (uint64_t i = 0; i < batch; i++) {
			if ((client->trial->in_place ? send_in_place : session_send)(
				    client->session, streams[turn], order.message_size, number) < 0)
				return -1;
			if (++turn == order.streams) {
				turn = 0;
				number++;
			}
		}
		now = clock_now();
		count_sent(client, batch, false, now);
	} while (goes_on(client, now, end));
	return 0;
}

static int run_data_streams(struct stream_client *client) {
	const uint64_t count = client->trial->order.streams;
	struct weir_stream **streams =
		calloc_or_fail(count * sizeof(void *), client->session->error);
	int result = streams != NULL ? 0 : -1;
	for (uint64_t i = 0; i < count && result == 0; i++)
		result = open_stream(client, STREAM_DATA, &streams[i]);
	if (result == 0)
		result = send_data(client, streams);
	for (uint64_t i = 0; i < count && result == 0; i++)
		result = finish_stream(client->session, streams[i]);
	free(streams);
	return result;
}

static int count_arrivals(struct stream_client *client, struct arrivals *arrivals) {
	struct stream_session *session = client->session;
	const struct rate_order *order = &client->trial->order;
	struct weir_stream *stream = NULL;
	struct weir_message message;
	if (open_stream(client, STREAM_RATE, &stream) < 0 ||
	    AWAIT(session, weir_stream_send(stream, order, sizeof(*order), WAIT_SLICE)) < 0 ||
	    receive_answer(session, &message) < 0 || run_data_streams(client) < 0 ||
	    receive_answer(session, &message) < 0)
		return -1;
	weir_stream_close(stream);
	if (message.size != sizeof(*arrivals))
		return weir_fail(session->error, "the server is not this version of weir bench");
	memcpy(arrivals, message.data, sizeof(*arrivals));
	return 0;
}

static int measure_rate(struct stream_client *client) {
	struct arrivals arrivals = {0};
	if (count_arrivals(client, &arrivals) < 0)
		return -1;
	const double rate = arrivals_per_second(arrivals);
	json_object_update_new(
		client->result,
		json_pack(
			"{sf sf sI sf}", "messages_per_second", rate, "payload_gbps",
			rate * (double)client->trial->order.message_size * 8 / 1e9, "messages",
			(json_int_t)arrivals.messages, "seconds",
			(double)arrivals.nanoseconds / SECOND));
	return 0;
}

// Opens streams that the server does not read, and sends on them until they take no more. They
// stay open until the node is closed.
static int stall_streams(struct stream_client *client, struct weir_stream **streams) {
	struct stream_session *session = client->session;
	const uint64_t count = client->trial->stalled;
	const size_t size = client->trial->order.message_size;
	for (uint64_t i = 0; i < count; i++)
		if (open_stream(client, STREAM_STALLED, &streams[i]) < 0)
			return -1;
	for (uint64_t end = clock_now() + FILL_TIME; goes_on(client, clock_now(), end);) {
		for (uint64_t i = 0; i < count; i++) {
			const int result = weir_stream_send(streams[i], session->buffer, size, 0);
			if (result < WEIR_IO_AGAIN)
				return session_fail(session, result);
			if (result == WEIR_IO_OK)
				end = clock_now() + FILL_TIME;
		}
	}
	return 0;
}

static int measure_beside_stalled(struct stream_client *client) {
	const uint64_t count = client->trial->stalled;
	struct weir_stream **streams =
		calloc_or_fail(count * sizeof(void *), client->session->error);
	const int result = streams != NULL ? stall_streams(client, streams) : -1;
	free(streams);
	struct arrivals arrivals = {0};
	if (result < 0 || count_arrivals(client, &arrivals) < 0)
		return -1;
	const double rate = arrivals_per_second(arrivals);
	json_object_set_new(
		client->result, "beside_stalled",
		json_pack(
			"{sI sf sf}", "streams", (json_int_t)count, "messages_per_second", rate,
			"share", rate / number_at(client->result, "messages_per_second")));
	return 0;
}

// ---- The whole run ----

static bool wants(const struct stream_client *client, enum stream_measure measure) {
	const enum stream_measure asked = client->trial->measure;
	const bool is_baseline = (measure == MEASURE_RATE && asked == MEASURE_STALLED) ||
		(measure == MEASURE_ROUND_TRIP && asked == MEASURE_NEW_STREAM);
	return client->session->stop->presses == 0 &&
		(asked == measure || asked == MEASURE_ALL || is_baseline);
}

// The first request waits for the server to start, so that no measurement includes that.
static int greet(struct stream_client *client) {
	struct stream_session *session = client->session;
	if (open_stream(client, STREAM_ECHO, &session->watched) < 0 ||
	    request(session, session->watched, client->trial->order.message_size, 0) < 0)
		return -1;
	struct weir_stream *stream = session->watched;
	session->watched = NULL; // from now on the answers fail if the server is lost
	session_begin_usage(session);
	return finish_stream(session, stream);
}

static int say_done(struct stream_client *client) {
	struct stream_session *session = client->session;
	struct node_usage usage[2] = {session_end_usage(session)};
	struct weir_stream *done = NULL;
	struct weir_message message;
	if (open_stream(client, STREAM_DONE, &done) < 0 ||
	    AWAIT(session, weir_stream_send(done, NULL, 0, WAIT_SLICE)) < 0 ||
	    receive_answer(session, &message) < 0)
		return -1;
	if (message.size == sizeof(usage[1]))
		memcpy(&usage[1], message.data, sizeof(usage[1]));
	for (size_t i = 0; i < COUNT_OF(usage) && json_object_size(client->result) > 0; i++)
		usage_attach_noise(client->result, client->trial->names[i], usage[i]);
	return receive_answer(session, &message) < 0 ? -1 : 0;
}

// The server is the node's only peer.
static uint64_t path_mtu(const struct stream_session *session) {
	struct weir_peer_counters server = {0};
	weir_peer_counters(session->node, &server, 1, sizeof(server));
	return server.mtu;
}

int stream_client_run(
	struct stream_session *session, const struct stream_trial *trial, json_t *result) {
	struct stream_client *client = &(struct stream_client){session, trial, result};
	if (greet(client) < 0)
		return -1;
	const uint64_t first_mtu = path_mtu(session);
	const bool failed = (wants(client, MEASURE_ROUND_TRIP) &&
	                     measure_round_trips(client, "round_trip", false, 0) < 0) ||
		(wants(client, MEASURE_NEW_STREAM) && measure_new_streams(client) < 0) ||
		(wants(client, MEASURE_IDLE) &&
	         measure_round_trips(client, "idle_round_trip", false, trial->pause) < 0) ||
		(wants(client, MEASURE_RATE) && measure_rate(client) < 0) ||
		(wants(client, MEASURE_STALLED) && measure_beside_stalled(client) < 0);
	// The path may have narrowed meanwhile. After a failure, the server may be gone.
	if (json_object_size(result) > 0)
		set_integer(result, "mtu", failed ? first_mtu : path_mtu(session));
	return failed ? -1 : say_done(client);
}
