// A producer and a consumer on the program's own threads, with a job between them. The producer
// blocks under backpressure. The consumer never blocks in weir: it serves two tasks from one epoll
// loop.
//
//   cc -O2 threads.c -o threads $(pkg-config --cflags --libs weir)
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <weir.h>

enum { RECORDS = 1000000, CONSUMERS = 2 };

static const char job_text[] =
	"name: threads\n"
	"stages:\n"
	"- {name: in, op: from-program}\n"
	"- {name: out, op: to-program, from: in, exchange: hash, parallelism: 2}\n";

// Returns NULL if the job has ended; weir_job_wait then says why.
static struct weir_endpoint *open_endpoint(struct weir_job *job, const char *stage, uint32_t task) {
	struct weir_endpoint *endpoint = NULL;
	struct weir_error error;
	if (weir_endpoint_open(job, stage, task, -1, &endpoint, &error) == -1)
		errx(1, "%s", error.text);
	return endpoint;
}

static void *produce(void *job) {
	struct weir_endpoint *endpoint = open_endpoint(job, "in", 0);
	int result = endpoint != NULL ? 0 : WEIR_CLOSED;
	for (uint64_t number = 1; result == 0 && number <= RECORDS; number++) {
		uint64_t key = number % 1000;
		result = weir_send_record(endpoint, &key, sizeof(key), &number, sizeof(number));
	}
	if (result == 0)
		weir_finish(endpoint);
	// If a send has failed, closing the endpoint fails the job with that error.
	weir_endpoint_close(endpoint);
	return NULL;
}

// Adds up all the records that are waiting. Returns false once the endpoint has closed.
static bool drain(struct weir_endpoint *endpoint, uint64_t *sum) {
	struct weir_event event;
	int result = 0;
	while ((result = weir_receive(endpoint, &event)) == 0) {
		for (uint32_t i = 0; event.kind == WEIR_RECORDS && i < event.batch.count; i++) {
			uint64_t number = 0;
			memcpy(&number, weir_batch_at(&event.batch, i).value, sizeof(number));
			*sum += number;
		}
	}
	return result == WEIR_AGAIN;
}

static uint64_t consume(struct weir_job *job) {
	int poller = epoll_create1(EPOLL_CLOEXEC);
	int open = 0;
	for (struct weir_endpoint *endpoint;
	     open < CONSUMERS && (endpoint = open_endpoint(job, "out", open)) != NULL; open++) {
		struct epoll_event interest = {EPOLLIN, {.ptr = endpoint}};
		weir_set_blocking(endpoint, false);
		if (epoll_ctl(poller, EPOLL_CTL_ADD, weir_endpoint_fd(endpoint), &interest) < 0)
			err(1, "epoll");
	}
	uint64_t sum = 0;
	for (struct epoll_event ready; open > 0;) {
		if (epoll_wait(poller, &ready, 1, -1) < 1 || drain(ready.data.ptr, &sum))
			continue;
		epoll_ctl(poller, EPOLL_CTL_DEL, weir_endpoint_fd(ready.data.ptr), NULL);
		weir_endpoint_close(ready.data.ptr);
		open--;
	}
	close(poller);
	return sum;
}

int main(void) {
	struct weir_error error;
	struct weir_job *job = weir_job_start(&(struct weir_job_config){.text = job_text}, &error);
	if (job == NULL)
		errx(error.fault, "%s", error.text);
	pthread_t producer;
	if (pthread_create(&producer, NULL, produce, job) != 0)
		errx(1, "cannot start a thread");
	uint64_t sum = consume(job);
	pthread_join(producer, NULL);
	if (weir_job_wait(job, -1, &error) != 0)
		errx(error.fault, "%s", error.text);
	weir_job_free(job);
	printf("%d records add up to %" PRIu64 "\n", RECORDS, sum);
	return 0;
}
