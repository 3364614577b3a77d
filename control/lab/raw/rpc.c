#include "control/lab/raw/rpc.h"

#include "control/base/json.h"
#include "control/lab/testbed.h"
#include "dataplane/base/buffer.h"
#include "dataplane/base/error.h"
#include "drivers/os/clock.h"

#include <stdlib.h>

#define PIECE (RAW_LETTER_TEXT - 2)
#define ANSWER_MAX (256 * KIB)
#define REPEAT_INTERVAL (100 * MILLISECOND)
// The control thread may share a CPU with a worker, so it keeps still while frames flow.
#define POLL_INTERVAL MILLISECOND
#define BUSY_POLL_INTERVAL (20 * MILLISECOND)
// How long the second node stays after the last question, or after a signal that may have reached
// the first node too.
#define LINGER (20 * MILLISECOND)
#define STOP_LINGER SECOND

// Replaces the question by what came back.
static bool exchange_letter(struct station *station, struct raw_letter *letter, uint64_t deadline) {
	for (uint64_t repeat_at = 0, now = 0; (now = clock_now()) < deadline;
	     station_wait(station, POLL_INTERVAL)) {
		for (struct raw_letter reply; station_collect(station, &reply);) {
			if (reply.header.trial == letter->header.trial &&
			    reply.header.number == letter->header.number) {
				*letter = reply;
				return true;
			}
		}
		if (station->stop->presses > 0)
			deadline = min_u64(deadline, now + STOP_LINGER / 2);
		if (now >= repeat_at) {
			station_post(station, letter);
			repeat_at = now + REPEAT_INTERVAL;
		}
	}
	return false;
}

json_t *talk_ask(struct station *station, json_t *question, uint64_t patience) {
	struct raw_letter asked = {{.trial = arc4random(), .kind = RAW_QUESTION}}, letter;
	json_dumpb(question, asked.text, PIECE, JSON_COMPACT);
	json_decref(question);
	struct buffer text = {0};
	json_t *answer = NULL;
	while (text.size < ANSWER_MAX && !text.failed) {
		letter = asked;
		letter.header.number = text.size;
		if (!exchange_letter(station, &letter, clock_now() + patience))
			break;
		buffer_append(&text, letter.text, strlen(letter.text));
		if (strlen(letter.text) < PIECE) {
			answer = letter.header.kind == RAW_QUESTION
				? json_null()
				: json_loadb((char *)text.data, text.size, 0, NULL);
			break;
		}
	}
	buffer_free(&text);
	return answer;
}

int talk_silence(struct station *station, const char *advice, struct weir_error *error) {
	if (station->stop->presses > 0)
		return weir_fail(error, "stopped");
	const char *trouble = host_link_problem(station->host, station->peer);
	return weir_fail(
		error, "node %s is silent%s%s%s", station->job->nodes[station->peer].name,
		trouble != NULL ? ": " : "", trouble != NULL ? trouble : "", advice);
}

struct server {
	struct station *station;
	uint32_t question; // the latest, whose answer is kept so that repeating it changes nothing
	char *answer;
	uint64_t quiet_time; // that the first node may take before its next question
	bool ended;
};

static json_t *answer_question(struct server *server, const json_t *question) {
	struct station *station = server->station;
	server->quiet_time = integer_at(question, "quiet_time");
	if (text_at_is(question, "ask", "rig")) {
		rig_describe_device(station->rig, station->host);
		return json_incref(station->rig);
	}
	if (text_at_is(question, "ask", "begin"))
		station_order(
			station,
			(struct raw_order){
				integer_at(question, "trial"), true_at(question, "reflect"),
				.flows = integer_at(question, "flows")});
	server->ended = text_at_is(question, "ask", "end");
	return server->ended ? json_object()
			     : station_with_device(station, station_counts(station));
}

static void serve_letter(struct server *server, struct raw_letter *letter) {
	if (server->answer == NULL || letter->header.trial != server->question) {
		json_t *question = json_loads(letter->text, 0, NULL);
		json_t *answer = answer_question(server, question);
		free(server->answer);
		server->answer = json_dumps(answer, JSON_COMPACT);
		server->question = letter->header.trial;
		json_decref(question);
		json_decref(answer);
	}
	if (server->answer == NULL || letter->header.number > strlen(server->answer))
		return;
	letter->header.kind = RAW_ANSWER;
	snprintf(letter->text, PIECE + 1, "%s", server->answer + letter->header.number);
	station_post(server->station, letter);
}

int talk_serve(struct station *station, struct weir_error *error) {
	const struct settings *settings = &station->job->settings;
	struct server server = {station};
	uint64_t deadline = clock_now() + settings->network.connect_timeout, stop_at = NEVER,
		 received = 0;
	for (uint64_t now = 0; (now = clock_now()) < min_u64(deadline, stop_at);) {
		for (struct raw_letter letter; station_collect(station, &letter);) {
			if (letter.header.kind != RAW_QUESTION)
				continue;
			serve_letter(&server, &letter);
			deadline = now +
				(server.ended
			                 ? LINGER
			                 : server.quiet_time + settings->network.failure_timeout);
		}
		if (station->stop->presses > 0 && stop_at == NEVER)
			stop_at = now + (server.answer != NULL ? STOP_LINGER : 0);
		const uint64_t before = received;
		received = counter_get(&station->workers[0].tester.counters.received);
		station_wait(station, received != before ? BUSY_POLL_INTERVAL : POLL_INTERVAL);
	}
	free(server.answer);
	return server.ended ? 0 : talk_silence(station, "", error);
}
