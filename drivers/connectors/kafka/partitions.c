#include "drivers/connectors/kafka/partitions.h"

#include "dataplane/base/error.h"
#include "drivers/connectors/bad_records/bad_records.h"

#include <stdlib.h>
#include <string.h>

static uint32_t stride_of(const struct partitions *partitions) {
	return weir_stage_info(weir_task_info(partitions->task)->stage)->parallelism;
}

int partitions_extend(struct partitions *partitions, int64_t count) {
	uint32_t stride = stride_of(partitions);
	int64_t number =
		weir_task_info(partitions->task)->index + (int64_t)partitions->count * stride;
	for (; number < count; number += stride) {
		struct partition *all =
			reallocarray(partitions->all, partitions->count + 1, sizeof(*all));
		if (all == NULL)
			return error_no_memory(weir_task_error(partitions->task));
		all[partitions->count++] = (struct partition){{0, ENDLESS}, (int32_t)number};
		partitions->all = all;
	}
	return 0;
}

struct partition *partitions_find(const struct partitions *partitions, int32_t number) {
	size_t place = (uint32_t)number / stride_of(partitions);
	return place < partitions->count ? partitions->all + place : NULL;
}

int partitions_restore(struct partitions *partitions) {
	const struct weir_entry *entries = NULL;
	size_t count = weir_restored(partitions->task, &entries);
	for (size_t i = 0; i < count; i++) {
		if (partitions_extend(partitions, (int64_t)entries[i].id + 1) < 0)
			return -1;
		struct partition *partition = partitions_find(partitions, (int32_t)entries[i].id);
		struct weir_bytes saved = bad_records_position(entries[i].bytes);
		bool fits = saved.size == sizeof(partition->position) ||
			saved.size == offsetof(struct partition_position, cluster);
		if (partition == NULL || !fits)
			return weir_fail(
				weir_task_error(partitions->task), "a saved offset is malformed");
		memcpy(&partition->position, saved.data, saved.size);
	}
	return 0;
}

// What a new job asks the brokers.
struct offsets_query {
	struct partitions *partitions;
	int32_t count;
	int64_t edge; // the logical offset to look up
	bool is_end;  // of the read; else its start
};

static rd_kafka_resp_err_t ask_offsets(struct kafka_client *client, int timeout_ms, void *answer) {
	const struct offsets_query *query = answer;
	rd_kafka_topic_partition_list_t *list =
		client_list(client, query->partitions->task, query->count, query->edge);
	rd_kafka_resp_err_t code = client_find_offsets(client, list, timeout_ms);
	for (int i = 0; i < list->cnt && code == RD_KAFKA_RESP_ERR_NO_ERROR; i++) {
		struct partition_position *position =
			&partitions_find(query->partitions, list->elems[i].partition)->position;
		*(query->is_end ? &position->end : &position->next) = list->elems[i].offset;
	}
	rd_kafka_topic_partition_list_destroy(list);
	return code;
}

int partitions_choose(struct partitions *partitions, struct kafka_client *client) {
	bool latest = strcmp(weir_option_text(client->stage, "start"), "latest") == 0;
	struct offsets_query query = {
		partitions, .edge = latest ? RD_KAFKA_OFFSET_END : RD_KAFKA_OFFSET_BEGINNING};
	if (client_retry(client, client_count_partitions, &query.count) < 0 ||
	    partitions_extend(partitions, query.count) < 0 ||
	    client_retry(client, ask_offsets, &query) < 0)
		return -1;
	query.edge = RD_KAFKA_OFFSET_END;
	query.is_end = true;
	return weir_option_integer(client->stage, "bounded")
		? client_retry(client, ask_offsets, &query)
		: 0;
}
