#include "dataplane/runtime/state.h"

#include "dataplane/base/units.h"
#include "dataplane/state/cache.h"

// While its state waits for I/O, the task gets no callbacks and counts as busy.
static void pause_if_waiting(struct task *task) {
	if (task->state->waits && task->work_until != NEVER) {
		task->resume_at = task->work_until;
		task->work_until = NEVER;
	}
}

static int advance_state(struct task *task) {
	int result = task->state->ops->advance(task->state, &task->handle.error);
	pause_if_waiting(task);
	if (!task->state->waits && task->work_until == NEVER)
		task->work_until = task->resume_at;
	return result;
}

static void notify(void *task) {
	task_notify(task);
}

int task_add_state(
	struct task *task, struct kv_factory *stores, struct kv_config config,
	struct weir_error *error) {
	uint64_t seed = 0;
	task->handle.env->random(task->handle.env, &seed, sizeof(seed));
	task->owners.on = stage_tags_state(task->handle.info.stage);
	config.value_size = stage_value_size(task->handle.info.stage);
	config.wake = notify;
	config.context = task;
	task->state = stores != NULL ? cache_new(stores, config, seed, error)
				     : memory_backend_new(config.value_size, seed, error);
	if (task->state == NULL)
		return -1;
	if (task->state->ops->advance != NULL)
		task_set_poll(task, advance_state);
	return 0;
}

bool task_can_snapshot_state(struct task *task) {
	return task->state == NULL || task->state->ops->can_snapshot(task->state);
}

int task_snapshot_state(struct task *task, struct snapshot *snapshot) {
	if (task->state == NULL)
		return 0;
	snapshot->owners = task->owners.summary;
	snapshot->state = task->state->ops->snapshot(task->state, &task->handle.error);
	return snapshot->state != NULL ? 0 : -1;
}

// NULL, with the error set, unless the task has keyed state.
static struct task *stateful_task(struct weir_task *handle) {
	if (handle->task != NULL && handle->task->state != NULL)
		return handle->task;
	weir_fail(&handle->error, "the operator has no state_size");
	return NULL;
}

int task_state_lookup(struct task *task, const struct weir_batch *batch, void **values) {
	int ready = task->state->ops->lookup(task->state, batch, values, &task->handle.error);
	pause_if_waiting(task);
	return ready;
}

int weir_state_lookup_for(
	struct weir_task *handle, const struct weir_batch *records, const struct weir_batch *keys,
	void **values) {
	struct task *task = stateful_task(handle);
	if (task == NULL)
		return -1;
	if (records != NULL && keys->count > records->count)
		return weir_fail(
			&task->handle.error, "weir_state_lookup_for needs a record for each key");
	return task->owners.on ? owner_lookup(task, records, keys, values)
			       : task_state_lookup(task, keys, values);
}

int weir_state_lookup(struct weir_task *handle, const struct weir_batch *batch, void **values) {
	return weir_state_lookup_for(handle, NULL, batch, values);
}

enum weir_walk
weir_state_next(struct weir_task *handle, uint64_t *cursor, struct weir_state_item *item) {
	struct task *task = stateful_task(handle);
	if (task == NULL)
		return -1;
	enum weir_walk walk = task->state->ops->next(task->state, cursor, item, &handle->error);
	pause_if_waiting(task);
	return walk;
}

int weir_state_clear(struct weir_task *handle) {
	struct task *task = stateful_task(handle);
	return task != NULL ? task->state->ops->clear(task->state, &handle->error) : -1;
}
