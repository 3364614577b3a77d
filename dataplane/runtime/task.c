// A task's life, and the small calls that operators make.
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/runtime/worker.h"

#include <stdlib.h>
#include <string.h>

int task_open(struct weir_task *task) {
	struct weir_bytes restored = buffer_bytes(&task->restored);
	for (struct weir_entry entry; entry_take(&restored, &entry);)
		buffer_append(&task->restored_entries, &entry, sizeof(entry));
	if (task->restored.failed || task->restored_entries.failed)
		return error_no_memory(&task->error);
	task->opened = true;
	task->timer_at = NEVER;
	return task->op->open != NULL ? task->op->open(task) : 0;
}

void task_close(struct weir_task *task) {
	if (task->opened && task->op->close != NULL)
		task->op->close(task);
	task->opened = false;
}

void task_free(struct weir_task *task) {
	snapshot_free(task->barriers.snapshot);
	keyed_free(task->keyed);
	cache_free(task->cache);
	writer_free(&task->writer);
	for (uint32_t i = 0; i < task->gate_count; i++)
		buffer_free(&task->gates[i].assembly.spare);
	free(task->gates);
	buffer_free(&task->reader.descriptions);
	buffer_free(&task->saved);
	buffer_free(&task->restored);
	buffer_free(&task->restored_entries);
}

struct task_totals task_totals(const struct weir_task *task) {
	struct task_totals totals = {
		counter_get(&task->counters.records_in), counter_get(&task->counters.records_out)};
	memcpy(totals.tallies, task->tallies, sizeof(totals.tallies));
	return totals;
}

void task_notify(struct weir_task *task) {
	task->notified = true;
	doorbell_ring(task->worker->transport.config.doorbell);
}

void task_set_committed(struct weir_task *task, uint32_t checkpoint) {
	atomic_store(&task->counters.committed, checkpoint);
	doorbell_ring(task->worker->transport.config.control);
}

struct stream_limits task_limits(const struct weir_task *task) {
	return task->debloat.limits;
}

const struct weir_task_info *weir_task_info(const struct weir_task *task) {
	return &task->info;
}

struct weir_error *weir_task_error(struct weir_task *task) {
	return &task->error;
}

void weir_task_set_data(struct weir_task *task, void *data) {
	task->data = data;
}

void *weir_task_data(const struct weir_task *task) {
	return task->data;
}

uint64_t *weir_tallies(struct weir_task *task) {
	return task->tallies;
}

int weir_save(struct weir_task *task, uint32_t id, struct weir_bytes bytes) {
	if (!task->saving)
		return weir_fail(
			&task->error, "weir_save belongs in `snapshot`, or with a WEIR_BARRIER");
	if (bytes.size > UINT32_MAX)
		return weir_fail(&task->error, "a saved entry must be smaller than 4 GiB");
	entry_append(&task->saved, (struct weir_entry){id, bytes});
	return task->saved.failed ? error_no_memory(&task->error) : 0;
}

void weir_set_gauge(struct weir_task *task, uint32_t index, uint64_t value) {
	if (task->set_gauge != NULL)
		task->set_gauge(task, index, value);
	else if (index < WEIR_GAUGES)
		counter_set(&task->counters.gauges[index], value + 1);
}

size_t weir_restored(const struct weir_task *task, const struct weir_entry **entries) {
	*entries = (const struct weir_entry *)task->restored_entries.data;
	return task->restored_entries.size / sizeof(struct weir_entry);
}

uint64_t weir_now(const struct weir_task *task) {
	return task->worker != NULL ? task->worker->transport.now : task->env->now(task->env);
}

uint64_t weir_wall_time(const struct weir_task *task) {
	return task->env->wall_time(task->env);
}

void weir_set_timer(struct weir_task *task, uint64_t time) {
	task->timer_at = time;
}

void weir_wake_at(struct weir_task *task, uint64_t time) {
	task->wake_at = time;
}

void weir_work_until(struct weir_task *task, uint64_t time) {
	task->work_until = time;
}
