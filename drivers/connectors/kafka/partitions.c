#include "drivers/connectors/kafka/partitions.h"

#include "dataplane/base/error.h"

#include <string.h>

static uint32_t stride_of(const struct partitions *partitions) {
	return weir_stage_info(weir_task_info(partitions->task)->stage)->parallelism;
}

int partitions_extend(struct partitions *partitions, int64_t count) {
	uint32_t stride = stride_of(partitions);
	int64_t number = weir_task_info(partitions->task)->index +
		(int64_t)partitions_count(partitions) * stride;
	for (; number < count; number += stride) {
		struct partition added = {{0, ENDLESS}, (int32_t)number};
		buffer_append(&partitions->all, &added, sizeof(added));
	}
	return partitions->all.failed ? error_no_memory(weir_task_error(partitions->task)) : 0;
}

struct partition *partitions_find(const struct partitions *partitions, int32_t number) {
	size_t place = (uint32_t)number / stride_of(partitions);
	return place < partitions_count(partitions) ? partitions_begin(partitions) + place : NULL;
}

static int restore(struct partitions *partitions) {
	const struct weir_entry *entries = NULL;
	size_t count = weir_restored(partitions->task, &entries);
	for (size_t i = 0; i < count; i++) {
		if (partitions_extend(partitions, (int64_t)entries[i].id + 1) < 0)
			return -1;
		struct partition *partition = partitions_find(partitions, (int32_t)entries[i].id);
		struct weir_bytes saved = entries[i].bytes;
		if (partition == NULL ||
		    !bytes_read(&saved, &partition->offsets, sizeof(partition->offsets)))
			return weir_fail(
				weir_task_error(partitions->task), "a saved offset is malformed");
	}
	return 0;
}

// What a new job asks the brokers.
struct survey {
	struct partitions *partitions;
	int32_t count;
	int64_t edge; // the logical offset to look up
	bool is_end;  // of the read; else its start
};

static rd_kafka_resp_err_t ask_offsets(struct client *client, int timeout_ms, void *answer) {
	const struct survey *survey = answer;
	rd_kafka_topic_partition_list_t *list =
		client_list_share(client, survey->partitions->task, survey->count, survey->edge);
	rd_kafka_resp_err_t code = client_find_offsets(client, list, timeout_ms);
	for (int i = 0; i < list->cnt && code == RD_KAFKA_RESP_ERR_NO_ERROR; i++) {
		struct offsets *offsets =
			&partitions_find(survey->partitions, list->elems[i].partition)->offsets;
		*(survey->is_end ? &offsets->end : &offsets->next) = list->elems[i].offset;
	}
	rd_kafka_topic_partition_list_destroy(list);
	return code;
}

static int choose(struct partitions *partitions, struct client *client) {
	struct weir_task *task = partitions->task;
	struct weir_error *error = weir_task_error(task);
	bool latest = strcmp(weir_option_text(client->stage, "start"), "latest") == 0;
	struct survey survey = {
		partitions, .edge = latest ? RD_KAFKA_OFFSET_END : RD_KAFKA_OFFSET_BEGINNING};
	if (client_insist(client, client_count_partitions, &survey.count, error) < 0 ||
	    partitions_extend(partitions, survey.count) < 0 ||
	    client_insist(client, ask_offsets, &survey, error) < 0)
		return -1;
	survey.edge = RD_KAFKA_OFFSET_END;
	survey.is_end = true;
	if (weir_option_integer(client->stage, "bounded") &&
	    client_insist(client, ask_offsets, &survey, error) < 0)
		return -1;
	for (size_t i = 0; i < partitions_count(partitions); i++) {
		const struct partition *partition = partitions_begin(partitions) + i;
		struct weir_bytes position = {&partition->offsets, sizeof(partition->offsets)};
		if (weir_save(task, partition->number, position) < 0)
			return -1;
	}
	return 0;
}

int partitions_open(struct partitions *partitions, struct weir_task *task, struct client *client) {
	*partitions = (struct partitions){task};
	return weir_task_info(task)->run->restored != 0 ? restore(partitions)
							: choose(partitions, client);
}
