// Records of every shape, from one endpoint to three, in a job that is cut off again and again. One
// thread drives them all from their descriptors, so a lost wake-up shows as a stall.
#include "dataplane/base/units.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SINKS = 3, KEYS = 61, TOTAL = 120000, RUN_MAX = 400, HEAD = 16, LONG = 70000 };

TestSuite(streams, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

struct stream {
	bool checkpoints;
	bool uniform;
	unsigned seed;
	struct weir_endpoint *endpoints[1 + SINKS];
	uint64_t sent;
	uint64_t committed;
	uint64_t seen[SINKS][KEYS]; // how many of each key
	uint64_t received;          // in this attempt
};

// Record N has the key N % KEYS, then N, then bytes that depend on N.
static uint32_t size_of(const struct stream *stream, uint64_t number) {
	static const uint32_t sizes[] = {1024, 16, 1024, 300};
	if (stream->uniform)
		return 1024;
	if (number / 10000 % 3 == 2)
		return number % 997 == 0 ? LONG : HEAD + number * 7919 % 2000;
	return sizes[number / 5000 % COUNT_OF(sizes)];
}

static int send_run(struct stream *stream, uint32_t *count) {
	static uint8_t bytes[RUN_MAX * 2100 + LONG];
	struct weir_record records[RUN_MAX];
	int way = rand_r(&stream->seed) % 16;
	*count = way == 0 ? 1 : min_u64(1 + rand_r(&stream->seed) % RUN_MAX, TOTAL - stream->sent);
	struct weir_batch batch = {NULL, bytes, *count, 8, size_of(stream, stream->sent)};
	uint8_t *at = bytes;
	for (uint32_t i = 0; i < *count; i++) {
		uint64_t number = stream->sent + i;
		uint32_t size = size_of(stream, number);
		memset(mempcpy(at, (uint64_t[]){number % KEYS, number}, HEAD), (int)number,
		       size - HEAD);
		records[i] = (struct weir_record){at, at + 8, 8, size - 8};
		if (size != batch.record_size || (way == 1 && !stream->uniform))
			batch.records = records;
		at += size;
	}
	return way == 0
		? weir_send_record(stream->endpoints[0], bytes, 8, bytes + 8, at - bytes - 8)
		: weir_send(stream->endpoints[0], &batch);
}

static bool serve_source(struct stream *stream) {
	struct weir_endpoint *source = stream->endpoints[0];
	int result = 0;
	for (uint32_t count = 0;
	     stream->sent < TOTAL && (result = send_run(stream, &count)) == 0;) {
		stream->sent += count;
		if (stream->checkpoints || rand_r(&stream->seed) % 8 == 0)
			cr_assert_eq(
				weir_mark(source, 0, (struct weir_bytes){&stream->sent, 8}), 0);
		if (stream->sent == TOTAL)
			cr_assert_eq(weir_finish(source), 0);
	}
	cr_assert_neq(result, -1);
	uint64_t checkpoint = 0;
	const struct weir_entry *positions = NULL;
	size_t count = 0;
	while ((result = weir_committed(source, &checkpoint, &positions, &count)) == 0)
		if (count > 0)
			memcpy(&stream->committed, positions->bytes.data, 8);
	return result != WEIR_CLOSED;
}

static void check_record(struct stream *stream, uint64_t *seen, struct weir_record record) {
	uint64_t head[2];
	memcpy(&head[0], record.key, 8);
	memcpy(&head[1], record.value, 8);
	bool sound = head[0] < KEYS && head[1] == seen[head[0]]++ * KEYS + head[0] &&
		record.key_size + record.value_size == size_of(stream, head[1]);
	for (uint32_t i = 8; i < record.value_size; i++)
		sound &= record.value[i] == (uint8_t)head[1];
	if (!sound)
		cr_assert_fail("record %lu is out of place or altered", head[1]);
	stream->received++;
}

static bool serve_sink(struct stream *stream, uint32_t index) {
	struct weir_endpoint *sink = stream->endpoints[1 + index];
	const struct weir_bytes state = {stream->seen[index], sizeof(stream->seen[index])};
	struct weir_event event;
	struct weir_record record;
	int got = 0;
	while ((got = weir_receive_record(sink, &record, &event)) >= 0) {
		if (got > 0)
			check_record(stream, stream->seen[index], record);
		else if (event.kind == WEIR_BARRIER)
			cr_assert_eq(weir_save(weir_endpoint_task(sink), index, state), 0);
	}
	return got == WEIR_AGAIN;
}

static void open_all(struct stream *stream, struct weir_job *job, struct pollfd *fds) {
	struct weir_error error;
	stream->sent = stream->received = 0;
	memset(stream->seen, 0, sizeof(stream->seen));
	for (uint32_t i = 0; i <= SINKS; i++) {
		struct weir_endpoint **endpoint = &stream->endpoints[i];
		cr_assert_eq(
			weir_endpoint_open(
				job, i ? "out" : "in", i ? i - 1 : 0, -1, endpoint, &error),
			0);
		weir_set_blocking(*endpoint, false);
		fds[i] = (struct pollfd){weir_endpoint_fd(*endpoint), POLLIN, POLLIN};
		const struct weir_entry *saved = NULL;
		if (weir_restored(weir_endpoint_task(*endpoint), &saved) > 0)
			memcpy(i ? stream->seen[i - 1] : &stream->sent, saved->bytes.data,
			       saved->bytes.size);
	}
	cr_assert(stream->sent >= stream->committed, "a committed position was rolled back");
	if (stream->sent == TOTAL)
		weir_finish(stream->endpoints[0]);
}

// Returns whether the job finished before it had delivered `cut_at` records.
static bool attempt(struct stream *stream, const char *settings, uint64_t cut_at) {
	char text[400];
	snprintf(
		text, sizeof(text),
		"name: stream-%d\nsettings: {%s}\nstages:\n- {name: in, op: from-program, "
		"parallelism: 1}\n"
		"- {name: out, op: to-program, from: in, exchange: hash, parallelism: %d}",
		getpid(), settings, SINKS);
	struct weir_error error;
	struct weir_job *job = weir_job_start(&(struct weir_job_config){.text = text}, &error);
	cr_assert(job != NULL, "%s", error.text);
	struct pollfd fds[1 + SINKS];
	open_all(stream, job, fds);
	int open = 1 + SINKS;
	while (open > 0 && stream->received < cut_at) {
		for (uint32_t i = 0; i <= SINKS; i++) {
			if (fds[i].revents != 0 &&
			    !(i ? serve_sink(stream, i - 1) : serve_source(stream))) {
				fds[i].fd = -1;
				open--;
			}
		}
		cr_assert(open == 0 || poll(fds, COUNT_OF(fds), 20000) > 0, "stalled");
	}
	if (open == 0)
		cr_assert_eq(weir_job_wait(job, -1, &error), 0, "%s", error.text);
	weir_job_free(job);
	return open == 0;
}

static void expect_all_once(const struct stream *stream) {
	uint64_t total = 0;
	for (uint32_t i = 0; i < SINKS * KEYS; i++)
		total += stream->seen[i / KEYS][i % KEYS];
	cr_expect_eq(total, TOTAL);
}

Test(streams, arrive_whole_and_in_order) {
	static const char *const settings[] = {"", "worker.count: 2, network.mtu: 1500"};
	for (unsigned i = 0; i < 2 * COUNT_OF(settings); i++) {
		struct stream stream = {.uniform = i % 2, .seed = i};
		attempt(&stream, settings[i / 2], NEVER);
		expect_all_once(&stream);
	}
}

Test(streams, lose_and_repeat_nothing_across_restarts) {
	static const char *const modes[] = {"aligned", "unaligned"};
	for (unsigned i = 0; i < 2 * COUNT_OF(modes); i++) {
		struct stream stream = {.checkpoints = true, .uniform = i % 2, .seed = i};
		char settings[128];
		snprintf(
			settings, sizeof(settings),
			"checkpoint.dir: saved-%u, checkpoint.interval: 2ms, checkpoint.mode: %s",
			i, modes[i / 2]);
		for (int cuts = 0; cuts < 3; cuts++)
			cr_assert(!attempt(&stream, settings, TOTAL / 8));
		attempt(&stream, settings, NEVER);
		expect_all_once(&stream);
		cr_expect_eq(stream.committed, TOTAL);
	}
}
