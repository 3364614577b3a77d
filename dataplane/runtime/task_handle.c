// The small calls of weir.h that an operator makes on its task.
#include "dataplane/base/error.h"
#include "dataplane/runtime/worker.h"

void task_handle_free(struct weir_task *handle) {
	buffer_free(&handle->saved);
	buffer_free(&handle->restored);
	buffer_free(&handle->restored_entries);
}

int task_check_size(struct weir_task *handle, uint64_t size) {
	if (size <= handle->info.stage->info.record_max)
		return 0;
	return weir_fail(
		&handle->error, "a record of %llu bytes is larger than records.max-size (%u)",
		(unsigned long long)size, handle->info.stage->info.record_max);
}

int task_check_batch(struct weir_task *handle, const struct weir_batch *batch) {
	if (batch->records != NULL || batch->count == 0 ||
	    (batch->packed != NULL && batch->record_size > 0 &&
	     batch->key_size <= batch->record_size))
		return 0;
	return weir_fail(
		&handle->error,
		"a batch needs `records`, or `packed` and a record_size that is above 0 and holds "
		"the key");
}

const struct weir_task_info *weir_task_info(const struct weir_task *handle) {
	return &handle->info;
}

struct weir_error *weir_task_error(struct weir_task *handle) {
	return &handle->error;
}

void weir_task_set_data(struct weir_task *handle, void *data) {
	handle->data = data;
}

void *weir_task_data(const struct weir_task *handle) {
	return handle->data;
}

uint64_t *weir_tallies(struct weir_task *handle) {
	return handle->tallies;
}

int weir_save(struct weir_task *handle, uint32_t id, struct weir_bytes bytes) {
	if (!handle->saving)
		return weir_fail(
			&handle->error, "weir_save belongs in `snapshot`, or with a WEIR_BARRIER");
	if (bytes.size > UINT32_MAX)
		return weir_fail(&handle->error, "a saved entry must be smaller than 4 GiB");
	entry_append(&handle->saved, (struct weir_entry){id, bytes});
	return handle->saved.failed ? error_no_memory(&handle->error) : 0;
}

void weir_set_gauge(struct weir_task *handle, uint32_t index, uint64_t value) {
	if (index < WEIR_GAUGES)
		handle->set_gauge(handle, index, value);
}

size_t weir_restored(const struct weir_task *handle, const struct weir_entry **entries) {
	*entries = (const struct weir_entry *)handle->restored_entries.data;
	return handle->restored_entries.size / sizeof(struct weir_entry);
}

uint64_t weir_now(const struct weir_task *handle) {
	return handle->task != NULL ? handle->task->worker->now : handle->env->now(handle->env);
}

uint64_t weir_wall_time(const struct weir_task *handle) {
	return handle->env->wall_time(handle->env);
}

void weir_set_timer(struct weir_task *handle, uint64_t time) {
	if (handle->task != NULL)
		handle->task->timer_at = time;
}

void weir_wake_at(struct weir_task *handle, uint64_t time) {
	if (handle->task != NULL)
		handle->task->wake_at = time;
}

void weir_work_until(struct weir_task *handle, uint64_t time) {
	if (handle->task != NULL)
		handle->task->work_until = time;
}
