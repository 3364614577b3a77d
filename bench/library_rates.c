// What a program gets from libweir, next to generate -> discard: one process, one worker, and for
// endpoints one thread on another CPU. Every producer writes each record afresh.
#include "dataplane/base/cpu.h"

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir.h>

enum { BATCH_BYTES = 32768, HEAD = 16, SIZE_MAX_BYTES = 4096 };

static uint32_t record_size;
static uint64_t record_count;
static _Alignas(64) uint8_t filler[SIZE_MAX_BYTES];
static volatile uint64_t key_sum;

static uint64_t sum_keys(const struct weir_batch *batch) {
	uint64_t sum = 0;
	for (uint32_t i = 0; i < batch->count; i++) {
		uint64_t key = 0;
		memcpy(&key, weir_batch_at(batch, i).key, sizeof(key));
		sum += key;
	}
	return sum;
}

// Vectorised like the `generate` operator, so that the comparison is fair.
WIDEST_VECTORS static enum weir_step make(struct weir_task *task) {
	uint64_t *next = weir_tallies(task);
	const uint32_t size = record_size;
	for (uint32_t bytes = 0; bytes < BATCH_BYTES && *next < record_count;) {
		_Alignas(64) uint64_t keys[256];
		_Alignas(64) uint8_t *values[256];
		uint64_t count = BATCH_BYTES / size < 256 ? BATCH_BYTES / size : 256;
		count = count < record_count - *next ? count : record_count - *next;
		const uint64_t first = *next;
#pragma GCC unroll 4
		for (uint64_t i = 0; i < count; i++)
			keys[i] = first + i;
		int taken = weir_reserve(task, keys, 8, size - 8, count, values);
		if (taken <= 0)
			return taken < 0 ? WEIR_STEP_FAILED : WEIR_STEP_MORE;
#pragma GCC unroll 4
		for (int i = 0; i < taken; i++)
			memcpy(values[i], &(uint64_t){first + i}, 8);
		for (int i = 0; size > HEAD && i < taken; i++)
			memcpy(values[i] + 8, filler, size - HEAD);
		*next += taken;
		bytes += taken * size;
	}
	return *next < record_count ? WEIR_STEP_MORE : WEIR_STEP_DONE;
}

static int drop(struct weir_task *task, const struct weir_batch *batch) {
	weir_tallies(task)[0] += sum_keys(batch);
	return (int)batch->count;
}

static void send_batches(struct weir_endpoint *endpoint) {
	static _Alignas(64) uint8_t packed[BATCH_BYTES / 2];
	struct weir_batch batch = {NULL, packed, sizeof(packed) / record_size, 8, record_size};
	for (uint64_t next = 0; next < record_count;) {
		if (batch.count > record_count - next)
			batch.count = record_count - next;
		for (uint32_t i = 0; i < batch.count; i++, next++)
			memcpy(packed + (size_t)i * batch.record_size, (uint64_t[]){next, next},
			       HEAD);
		if (weir_send(endpoint, &batch) != 0)
			return;
	}
	weir_finish(endpoint);
}

static void send_singly(struct weir_endpoint *endpoint) {
	for (uint64_t key = 0; key < record_count; key++)
		if (weir_send_record(endpoint, &key, 8, filler, record_size - 8) != 0)
			return;
	weir_finish(endpoint);
}

static void receive_batches(struct weir_endpoint *endpoint) {
	for (struct weir_event event; weir_receive(endpoint, &event) == 0;)
		if (event.kind == WEIR_RECORDS)
			key_sum += sum_keys(&event.batch);
}

static void receive_singly(struct weir_endpoint *endpoint) {
	struct weir_event event;
	struct weir_record record;
	uint64_t sum = 0;
	for (int got = 0; (got = weir_receive_record(endpoint, &record, &event)) >= 0;)
		sum += got > 0 ? record.key[0] : 0;
	key_sum = sum;
}

static const struct arrangement {
	const char *name;
	const char *source;
	const char *sink;
	const char *stage; // the stage that the thread serves
	void (*serve)(struct weir_endpoint *endpoint);
} arrangements[] = {
	{"built-in", "generate", "discard"},
	{"operators", "make", "drop"},
	{"weir_send", "from-program", "discard", "source", send_batches},
	{"weir_receive", "generate", "to-program", "sink", receive_batches},
	{"weir_send_record", "from-program", "discard", "source", send_singly},
	{"weir_receive_record", "generate", "to-program", "sink", receive_singly},
};

// The worker takes the first CPU.
static void move_to_last_cpu(void) {
	cpu_set_t allowed;
	cpu_set_t last;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_ZERO(&last);
	int cpu = CPU_SETSIZE - 1;
	while (!CPU_ISSET(cpu, &allowed))
		cpu--;
	CPU_SET(cpu, &last);
	sched_setaffinity(0, sizeof(last), &last);
}

// Records a second, from the first record to the last.
static double measure(const struct arrangement *arrangement, const char *const *overrides) {
	static const struct weir_operator own[] = {
		{"make", .traits = WEIR_SOURCE, .produce = make},
		{"drop", .traits = WEIR_SINK, .process = drop}};
	char options[80] = "";
	char text[400];
	if (strcmp(arrangement->source, "generate") == 0)
		snprintf(
			options, sizeof(options), ", records: %lu, record-size: %u", record_count,
			record_size);
	snprintf(
		text, sizeof(text),
		"name: library-rates\nsettings: {worker.idle: spin}\nstages:\n"
		"- {name: source, op: %s%s}\n- {name: sink, op: %s, from: source}",
		arrangement->source, options, arrangement->sink);
	const struct weir_operator *const operators[] = {&own[0], &own[1], NULL};
	const struct weir_job_config config = {NULL, text, overrides, .operators = operators};
	struct weir_error error;
	struct weir_endpoint *endpoint = NULL;
	struct weir_job *job = weir_job_start(&config, &error);
	if (job == NULL ||
	    (arrangement->stage != NULL &&
	     weir_endpoint_open(job, arrangement->stage, 0, -1, &endpoint, &error) == -1))
		errx(1, "%s", error.text);
	move_to_last_cpu();
	if (endpoint != NULL)
		arrangement->serve(endpoint);
	weir_endpoint_close(endpoint);
	if (weir_job_wait(job, -1, &error) != 0)
		errx(1, "%s", error.text);
	double seconds =
		strtod(strchr(strstr(weir_job_summary(job), "\"seconds\""), ':') + 1, NULL);
	weir_job_free(job);
	return (double)record_count / seconds;
}

int main(int argc, char **argv) {
	const size_t count = sizeof(arrangements) / sizeof(*arrangements);
	record_size = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
	record_count = 15000000000 / (record_size + 64);
	for (size_t i = 0; i < count && record_size >= HEAD && record_size <= SIZE_MAX_BYTES; i++) {
		if (strcmp(argv[1], arrangements[i].name) != 0)
			continue;
		printf("{\"records_per_second\": %.0f}\n",
		       measure(&arrangements[i], (const char *const *)argv + 3));
		return 0;
	}
	warnx("usage: library-rates WAY RECORD_SIZE [KEY=VALUE]...");
	fprintf(stderr, "RECORD_SIZE is from %d to %d, and WAY one of:\n", HEAD, SIZE_MAX_BYTES);
	for (size_t i = 0; i < count; i++)
		fprintf(stderr, "  %s\n", arrangements[i].name);
	return 2;
}
