#include "dataplane/runtime/state.h"

#include "dataplane/base/units.h"

// While its cache waits, the task gets no callbacks and counts as busy.
static void follow_cache(struct weir_task *task) {
	if (cache_waits(task->cache) && task->work_until != NEVER) {
		task->resume_at = task->work_until;
		task->work_until = NEVER;
	} else if (!cache_waits(task->cache) && task->work_until == NEVER) {
		task->work_until = task->resume_at;
	}
}

static int poll_cache(struct weir_task *task) {
	int result = cache_advance(task->cache, &task->error);
	follow_cache(task);
	return result;
}

static void notify(void *task) {
	task_notify(task);
}

int task_use_disk(
	struct weir_task *task, struct disk_maker *maker, struct disk_config config, uint64_t seed,
	struct weir_error *error) {
	config.wake = notify;
	config.context = task;
	task->poll = poll_cache;
	task->cache = cache_new(maker, config, seed, error);
	return task->cache != NULL ? 0 : -1;
}

bool task_can_freeze(struct weir_task *task) {
	if (task->keyed != NULL)
		return keyed_can_freeze(task->keyed);
	return task->cache == NULL || cache_can_freeze(task->cache);
}

int task_freeze(struct weir_task *task, struct snapshot *snapshot) {
	snapshot->owners = task->owners.summary;
	if (task->keyed != NULL)
		return (snapshot->keyed = keyed_freeze(task->keyed, &task->error)) != NULL ? 0 : -1;
	if (task->cache != NULL)
		return (snapshot->image = cache_freeze(task->cache, &task->error)) != NULL ? 0 : -1;
	return 0;
}

static int stateless(struct weir_task *task) {
	return weir_fail(&task->error, "the operator has no state_size");
}

int task_state_lookup(struct weir_task *task, const struct weir_batch *batch, void **values) {
	if (task->keyed != NULL)
		return keyed_lookup(task->keyed, batch, values, &task->error);
	if (task->cache == NULL)
		return stateless(task);
	int ready = cache_lookup(task->cache, batch, values, &task->error);
	follow_cache(task);
	return ready;
}

int weir_state_lookup(struct weir_task *task, const struct weir_batch *batch, void **values) {
	return task->owners.on ? owner_lookup(task, NULL, batch, values)
			       : task_state_lookup(task, batch, values);
}

int weir_state_lookup_for(
	struct weir_task *task, const struct weir_batch *records, const struct weir_batch *keys,
	void **values) {
	if (keys->count > records->count)
		return weir_fail(&task->error, "weir_state_lookup_for needs a record for each key");
	return task->owners.on ? owner_lookup(task, records, keys, values)
			       : task_state_lookup(task, keys, values);
}

enum weir_walk
weir_state_next(struct weir_task *task, uint64_t *cursor, struct weir_state_item *item) {
	if (task->keyed != NULL)
		return keyed_next(task->keyed, cursor, item, &task->error);
	if (task->cache == NULL)
		return stateless(task);
	enum weir_walk walk = cache_next(task->cache, cursor, item, &task->error);
	follow_cache(task);
	return walk;
}

int weir_state_clear(struct weir_task *task) {
	if (task->keyed != NULL)
		return keyed_clear(task->keyed, &task->error);
	return task->cache != NULL ? cache_clear(task->cache, &task->error) : stateless(task);
}
