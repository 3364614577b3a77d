// A source and a sink that run on the program's own threads, and lose and repeat nothing however
// often a node is killed and started again. The source sends the numbers from 1 to COUNT, and the
// sink writes each on a line of the file OUTPUT.
//
//   cc -O2 exactly_once.c -o exactly-once $(pkg-config --cflags --libs weir)
//   ./exactly-once exactly_once.yaml 1000000 numbers.txt a &
//   ./exactly-once exactly_once.yaml 1000000 numbers.txt b
//
// The source tells weir its position with weir_mark, and after a restore continues from the
// position in the checkpoint. The sink appends to its file. At each barrier it syncs the file and
// saves the file's length, and after a restore it truncates the file to that length.
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weir.h>

enum { MARK_EVERY = 1000 };

static struct weir_job *job;
static uint64_t count;
static const char *output;

// Returns the one number that the task saved, or 0 at the job's first start.
static uint64_t restored(struct weir_endpoint *endpoint) {
	const struct weir_entry *entries = NULL;
	uint64_t number = 0;
	if (weir_restored(weir_endpoint_task(endpoint), &entries) > 0)
		memcpy(&number, entries[0].bytes.data, sizeof(number));
	return number;
}

static void send_numbers(struct weir_endpoint *endpoint) {
	for (uint64_t sent = restored(endpoint); sent < count;) {
		sent++;
		if (weir_send_record(endpoint, &sent, sizeof(sent), NULL, 0) != 0)
			return;
		if ((sent % MARK_EVERY == 0 || sent == count) &&
		    weir_mark(endpoint, 0, (struct weir_bytes){&sent, sizeof(sent)}) != 0)
			return;
	}
	weir_finish(endpoint);
}

// Receives and handles one event. Returns 0, WEIR_CLOSED, or -1 with errno set.
static int write_event(struct weir_endpoint *endpoint, FILE *file) {
	struct weir_event event;
	int result = weir_receive(endpoint, &event);
	for (uint32_t i = 0; result == 0 && event.kind == WEIR_RECORDS && i < event.batch.count;
	     i++) {
		uint64_t number = 0;
		memcpy(&number, weir_batch_at(&event.batch, i).key, sizeof(number));
		result = fprintf(file, "%" PRIu64 "\n", number) < 0 ? -1 : 0;
	}
	if (result != 0 || event.kind != WEIR_BARRIER)
		return result;
	struct stat status;
	if (fflush(file) != 0 || fdatasync(fileno(file)) != 0 || fstat(fileno(file), &status) != 0)
		return -1;
	uint64_t length = status.st_size;
	return weir_save(
		weir_endpoint_task(endpoint), 0, (struct weir_bytes){&length, sizeof(length)});
}

static void write_numbers(struct weir_endpoint *endpoint) {
	FILE *file = fopen(output, "ae");
	int result = file != NULL ? ftruncate(fileno(file), (off_t)restored(endpoint)) : -1;
	while (result == 0)
		result = write_event(endpoint, file);
	// The caller closes the endpoint, which then fails the job with this error.
	if (result == -1)
		weir_fail(
			weir_task_error(weir_endpoint_task(endpoint)), "%s: %s", output,
			strerror(errno));
	if (file != NULL)
		fclose(file);
}

// Serves the stage's one task, if that runs on this node. An endpoint closes when the job rolls
// back to a checkpoint, so the loop opens a new one each time, until the job has ended.
static void serve(const char *stage, void (*attempt)(struct weir_endpoint *endpoint)) {
	struct weir_endpoint *endpoint = NULL;
	struct weir_error error;
	if (weir_job_stage(job, stage) != NULL &&
	    !weir_stage_is_here(weir_job_stage(job, stage), 0))
		return;
	int result = 0;
	while ((result = weir_endpoint_open(job, stage, 0, -1, &endpoint, &error)) == 0) {
		attempt(endpoint);
		weir_endpoint_close(endpoint);
	}
	if (result == -1)
		errx(error.fault, "%s", error.text);
}

static void *serve_source(void *unused) {
	serve("numbers", send_numbers);
	return unused;
}

static void show(void *context, enum weir_log_level level, const char *line) {
	if (level != WEIR_LOG_DETAIL)
		fprintf(context, "%s\n", line);
}

int main(int argc, char **argv) {
	if (argc < 4 || argc > 5)
		errx(2, "usage: exactly-once JOB COUNT OUTPUT [NODE]");
	count = strtoull(argv[2], NULL, 10);
	output = argv[3];
	weir_set_log(show, stderr);
	struct weir_error error;
	job = weir_job_start(&(struct weir_job_config){.path = argv[1], .node = argv[4]}, &error);
	if (job == NULL)
		errx(error.fault, "%s", error.text);
	pthread_t source;
	if (pthread_create(&source, NULL, serve_source, NULL) != 0)
		errx(1, "cannot start a thread");
	serve("file", write_numbers);
	pthread_join(source, NULL);
	if (weir_job_wait(job, -1, &error) != 0)
		errx(error.fault, "%s", error.text);
	weir_job_free(job);
	return 0;
}
