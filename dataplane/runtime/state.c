#include "dataplane/runtime/state.h"

#include "dataplane/base/units.h"

// While its cache waits, the task gets no callbacks and counts as busy.
static void follow_cache(struct task *task) {
	if (cache_waits(task->cache) && task->work_until != NEVER) {
		task->resume_at = task->work_until;
		task->work_until = NEVER;
	} else if (!cache_waits(task->cache) && task->work_until == NEVER) {
		task->work_until = task->resume_at;
	}
}

static int poll_cache(struct task *task) {
	int result = cache_advance(task->cache, &task->handle.error);
	follow_cache(task);
	return result;
}

static void notify(void *task) {
	task_notify(task);
}

int task_use_disk(
	struct task *task, struct disk_maker *maker, struct disk_config config, uint64_t seed,
	struct weir_error *error) {
	config.wake = notify;
	config.context = task;
	task_set_poll(task, poll_cache);
	task->cache = cache_new(maker, config, seed, error);
	return task->cache != NULL ? 0 : -1;
}

bool task_can_freeze(struct task *task) {
	if (task->keyed != NULL)
		return keyed_can_freeze(task->keyed);
	return task->cache == NULL || cache_can_freeze(task->cache);
}

int task_freeze(struct task *task, struct snapshot *snapshot) {
	snapshot->owners = task->owners.summary;
	if (task->keyed != NULL)
		return (snapshot->keyed = keyed_freeze(task->keyed, &task->handle.error)) != NULL
			? 0
			: -1;
	if (task->cache != NULL)
		return (snapshot->image = cache_freeze(task->cache, &task->handle.error)) != NULL
			? 0
			: -1;
	return 0;
}

// NULL, with the error set, unless the task has keyed state.
static struct task *stateful_task(struct weir_task *handle) {
	if (handle->task != NULL && (handle->task->keyed != NULL || handle->task->cache != NULL))
		return handle->task;
	weir_fail(&handle->error, "the operator has no state_size");
	return NULL;
}

int task_state_lookup(struct task *task, const struct weir_batch *batch, void **values) {
	if (task->keyed != NULL)
		return keyed_lookup(task->keyed, batch, values, &task->handle.error);
	int ready = cache_lookup(task->cache, batch, values, &task->handle.error);
	follow_cache(task);
	return ready;
}

int weir_state_lookup(struct weir_task *handle, const struct weir_batch *batch, void **values) {
	struct task *task = stateful_task(handle);
	if (task == NULL)
		return -1;
	return task->owners.on ? owner_lookup(task, NULL, batch, values)
			       : task_state_lookup(task, batch, values);
}

int weir_state_lookup_for(
	struct weir_task *handle, const struct weir_batch *records, const struct weir_batch *keys,
	void **values) {
	struct task *task = stateful_task(handle);
	if (task == NULL)
		return -1;
	if (keys->count > records->count)
		return weir_fail(
			&task->handle.error, "weir_state_lookup_for needs a record for each key");
	return task->owners.on ? owner_lookup(task, records, keys, values)
			       : task_state_lookup(task, keys, values);
}

enum weir_walk
weir_state_next(struct weir_task *handle, uint64_t *cursor, struct weir_state_item *item) {
	struct task *task = stateful_task(handle);
	if (task == NULL)
		return -1;
	if (task->keyed != NULL)
		return keyed_next(task->keyed, cursor, item, &task->handle.error);
	enum weir_walk walk = cache_next(task->cache, cursor, item, &task->handle.error);
	follow_cache(task);
	return walk;
}

int weir_state_clear(struct weir_task *handle) {
	struct task *task = stateful_task(handle);
	if (task == NULL)
		return -1;
	if (task->keyed != NULL)
		return keyed_clear(task->keyed, &task->handle.error);
	return cache_clear(task->cache, &task->handle.error);
}
