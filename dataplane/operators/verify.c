// Checks generated records. Each one's bytes and order are checked as it arrives. That none is
// missing or repeated is checked at the end, from the count, the sum and the sum of squares of
// their numbers over all tasks.
#include "dataplane/base/error.h"
#include "dataplane/graph/stage.h"
#include "dataplane/operators/pattern.h"
#include "dataplane/operators/synthetic.h"

#include <inttypes.h>
#include <stdlib.h>

#define SOURCES_MAX 16
#define ROUTES_MAX 65536

enum { TALLY_COUNT, TALLY_SUM, TALLY_SQUARES };

// The `generate` stages that feed one input of the stage.
struct verify_input {
	const struct weir_stage *sources[SOURCES_MAX];
	uint64_t copies[SOURCES_MAX]; // how many times each of that source's records arrives
	uint32_t source_count;
	uint32_t routes;
	bool unordered; // records have several paths to a channel, so order is not kept
};

struct channel_check {
	const struct verify_input *upstream;
	uint64_t *next; // by origin, the least number that is in order; NULL if there is no order
	uint32_t first_origin;
	uint32_t origins;
};

// A path from some stage to the verify stage.
struct route {
	uint64_t copies;
	// How many exchanges, apart from the last, merge the records of several tasks.
	uint32_t shuffles_after;
	bool is_last;
};

static bool
trace(struct verify_input *upstream, const struct weir_stage *to, struct weir_input input,
      struct route route) {
	const struct weir_stage_info *from = weir_stage_info(input.stage);
	if (input.exchange == WEIR_BROADCAST)
		route.copies *= weir_stage_info(to)->parallelism;
	if (input.exchange != WEIR_FORWARD && !route.is_last) {
		upstream->unordered |=
			route.shuffles_after > 0 && weir_stage_info(to)->parallelism > 1;
		route.shuffles_after += from->parallelism > 1;
	}
	route.is_last = false;
	if (from->op != &generate_operator) {
		bool traced = (from->op->traits & WEIR_PASSES) != 0;
		for (uint32_t i = 0; traced && i < from->input_count; i++)
			traced = trace(upstream, input.stage, from->inputs[i], route);
		return traced;
	}
	uint32_t at = 0;
	while (at < upstream->source_count && upstream->sources[at] != input.stage)
		at++;
	if (at == SOURCES_MAX || ++upstream->routes > ROUTES_MAX)
		return false;
	upstream->source_count += at == upstream->source_count;
	upstream->sources[at] = input.stage;
	upstream->copies[at] += route.copies;
	upstream->unordered |= upstream->routes > 1 || from->parallelism > PATTERN_ORIGINS;
	return true;
}

static int find_upstream(
	const struct weir_stage *stage, uint32_t input, struct verify_input *upstream,
	struct weir_error *error) {
	*upstream = (struct verify_input){0};
	const struct weir_input *from = &weir_stage_info(stage)->inputs[input];
	if (trace(upstream, stage, *from, (struct route){.copies = 1, .is_last = true}))
		return 0;
	return weir_reject_option(
		stage, NULL, error,
		"verify needs the unchanged records of up to %d generate stages, and %s gives "
		"others",
		SOURCES_MAX, weir_stage_info(from->stage)->name);
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	uint32_t count = weir_stage_info(stage)->input_count;
	struct verify_input *inputs = calloc(count, sizeof(*inputs));
	weir_stage_set_data(stage, inputs);
	if (inputs == NULL)
		return error_no_memory(error);
	for (uint32_t i = 0; i < count; i++)
		if (find_upstream(stage, i, &inputs[i], error) < 0)
			return -1;
	return 0;
}

static int open_task(struct weir_task *task) {
	const struct weir_task_info *info = weir_task_info(task);
	const struct weir_stage_info *stage = weir_stage_info(info->stage);
	const struct verify_input *upstream = weir_stage_data(info->stage);
	struct channel_check *check = calloc(info->channel_count, sizeof(*check));
	weir_task_set_data(task, check);
	if (check == NULL)
		return error_no_memory(weir_task_error(task));
	for (uint32_t i = 0; i < stage->input_count; i++, upstream++) {
		const struct weir_input *input = &stage->inputs[i];
		uint32_t channels = input->exchange == WEIR_FORWARD
			? 1
			: weir_stage_info(input->stage)->parallelism;
		for (uint32_t place = 0; place < channels; place++, check++) {
			check->upstream = upstream;
			// A channel straight from a generator has one origin: its sender.
			bool direct = upstream->sources[0] == input->stage;
			check->origins =
				direct ? 1 : weir_stage_info(upstream->sources[0])->parallelism;
			if (direct)
				check->first_origin =
					input->exchange == WEIR_FORWARD ? info->index : place;
			if (!upstream->unordered &&
			    (check->next = calloc(check->origins, sizeof(uint64_t))) == NULL)
				return error_no_memory(weir_task_error(task));
		}
	}
	return 0;
}

static void close_task(struct weir_task *task) {
	struct channel_check *checks = weir_task_data(task);
	for (uint32_t i = 0; checks != NULL && i < weir_task_info(task)->channel_count; i++)
		free(checks[i].next);
	free(checks);
}

static bool matches(const struct pattern *pattern, struct weir_record record, uint64_t stamp) {
	uint64_t key = pattern_key(pattern, stamp % PATTERN_NUMBERS);
	if (record.key_size + record.value_size != pattern->record_size ||
	    memcmp(record.key, &key, sizeof(key)) != 0)
		return false;
	for (size_t offset = 0; offset < pattern->record_size - PATTERN_HEAD;
	     offset += PATTERN_CHUNK)
		if (memcmp(record.value + sizeof(stamp) + offset,
		           pattern_filler(pattern, stamp, offset),
		           pattern_chunk(pattern, offset)) != 0)
			return false;
	return true;
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	const struct channel_check *check =
		(struct channel_check *)weir_task_data(task) + batch->channel;
	const struct pattern *first = weir_stage_data(check->upstream->sources[0]);
	uint64_t sum = 0;
	uint64_t squares = 0;
	for (uint32_t i = 0; i < batch->count; i++) {
		struct weir_record record = weir_batch_at(batch, i);
		uint64_t stamp = 0;
		if (record.key_size != sizeof(uint64_t) || record.value_size < sizeof(stamp))
			return weir_fail(weir_task_error(task), "a record has an altered size");
		memcpy(&stamp, record.value, sizeof(stamp));
		uint64_t number = stamp % PATTERN_NUMBERS;
		bool intact = matches(first, record, stamp);
		for (uint32_t other = 1; !intact && other < check->upstream->source_count; other++)
			intact = matches(
				weir_stage_data(check->upstream->sources[other]), record, stamp);
		uint32_t sender = (stamp >> PATTERN_NUMBER_BITS) - check->first_origin;
		if (!intact || (check->next != NULL && sender >= check->origins))
			return weir_fail(
				weir_task_error(task), "record %" PRIu64 " was altered", number);
		if (check->next != NULL) {
			if (number < check->next[sender])
				return weir_fail(
					weir_task_error(task),
					"record %" PRIu64
					" is repeated or out of order: it follows %" PRIu64,
					number, check->next[sender] - 1);
			check->next[sender] = number + 1;
		}
		sum += number;
		squares += number * number;
	}
	uint64_t *tallies = weir_tallies(task);
	tallies[TALLY_COUNT] += batch->count;
	tallies[TALLY_SUM] += sum;
	tallies[TALLY_SQUARES] += squares;
	return (int)batch->count;
}

// Adds the tallies of `copies` of each number below `count`, modulo 2^64.
static void expect_numbers(uint64_t *tallies, uint64_t count, uint64_t copies) {
	unsigned __int128 sum = (unsigned __int128)count * (count - 1) / 2;
	uint64_t odd = 2 * count - 1;
	tallies[TALLY_COUNT] += copies * count;
	tallies[TALLY_SUM] += copies * (uint64_t)sum;
	tallies[TALLY_SQUARES] +=
		copies * (uint64_t)(sum % 3 == 0 ? sum / 3 * odd : sum * (odd / 3));
}

static int
conclude(const struct weir_stage *stage, const uint64_t *tallies, struct weir_error *error) {
	uint64_t expected[WEIR_TALLIES] = {0};
	for (uint32_t input = 0; input < weir_stage_info(stage)->input_count; input++) {
		struct verify_input upstream;
		if (find_upstream(stage, input, &upstream, error) < 0)
			return -1;
		for (uint32_t i = 0; i < upstream.source_count; i++)
			expect_numbers(
				expected, weir_option_integer(upstream.sources[i], "records"),
				upstream.copies[i]);
	}
	if (memcmp(tallies, expected, sizeof(expected)) == 0)
		return 0;
	return weir_fail(
		error, "records are missing or repeated: %" PRIu64 " arrived of %" PRIu64 "%s",
		tallies[TALLY_COUNT], expected[TALLY_COUNT],
		tallies[TALLY_COUNT] == expected[TALLY_COUNT] ? ", but not the right ones" : "");
}

const struct weir_operator verify_operator = {
	.name = "verify",
	.help = "Fails the job if a generated record is missing, repeated, out of order or altered",
	.traits = WEIR_SINK,
	.inspect = inspect,
	.conclude = conclude,
	.release = stage_free_data,
	.open = open_task,
	.close = close_task,
	.process = process,
};
