#include "drivers/connectors/kafka/scout.h"

#include "drivers/host/clock.h"

#include "drivers/host/threads.h"
#include <string.h>

#define PERIOD SECOND

// Also how long a rollback may have to wait for the thread.
enum { TIMEOUT_MS = 1000 };

// Leaves the sum alone if the brokers do not answer.
static void sum_ends(struct scout *scout, int64_t *sum) {
	int32_t count = 0;
	if (client_count_partitions(scout->client, TIMEOUT_MS, &count) != 0)
		return;
	scout->partition_count = count;
	rd_kafka_topic_partition_list_t *ends =
		client_list_share(scout->client, scout->task, count, RD_KAFKA_OFFSET_END);
	bool found = client_find_offsets(scout->client, ends, TIMEOUT_MS) == 0;
	for (int i = 0; found && i < ends->cnt; i++)
		*sum = (i > 0 ? *sum : 0) + ends->elems[i].offset;
	rd_kafka_topic_partition_list_destroy(ends);
}

static void *watch(void *argument) {
	struct scout *scout = argument;
	int64_t ends = 0;
	struct timespec next;
	do {
		sum_ends(scout, &ends);
		int64_t lag = ends - scout->offset_sum;
		weir_set_gauge(scout->task, GAUGE_LAG, lag > 0 ? lag : 0);
		next = clock_span(clock_now() + PERIOD);
	} while (sem_clockwait(&scout->stop, CLOCK_MONOTONIC, &next) != 0);
	return NULL;
}

int scout_start(struct scout *scout, struct weir_task *task, struct client *client) {
	scout->task = task;
	scout->client = client;
	sem_init(&scout->stop, 0, 0);
	if (thread_start(&scout->thread, "weir-scout", watch, scout, weir_task_error(task)) < 0)
		return -1;
	scout->started = true;
	return 0;
}

void scout_stop(struct scout *scout) {
	if (!scout->started)
		return;
	sem_post(&scout->stop);
	pthread_join(scout->thread, NULL);
	sem_destroy(&scout->stop);
}
