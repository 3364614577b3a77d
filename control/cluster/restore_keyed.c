#include "control/cluster/restore_keyed.h"

#include "control/checkpoint/state_blobs.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/record/key.h"
#include "dataplane/state/cache.h"

#include <stdlib.h>
#include <xxhash.h>

// Bounds a dry run's memory. A collision among further keys is found by the restore itself.
#define KEY_HASHES_SIZE_MAX (64 * MIB)

// The entries on their way to one new task.
struct destination {
	struct task *task; // NULL if it is on another node
	struct buffer entries;
	uint32_t count;
};

struct redistribution {
	struct execution *execution;
	struct storage *storage;
	const struct weir_stage *stage;
	uint32_t old_count;       // of tasks
	bool dry_run;             // no task is filled; the entries are only checked
	struct buffer key_hashes; // in a dry run, an XXH128_hash_t of each key with its new task
	struct owner_summary owners;

	// The old task being read, and the new ones that share its key groups.
	uint32_t old;
	bool tagged;
	uint32_t first;
	uint32_t last;
	struct destination *destinations; // by task
};

int restore_note_owners(json_t *saved, const struct snapshot *snapshot) {
	if (!snapshot->task->owners.on)
		return 0;
	return json_object_set_new(
		saved, "owners",
		json_pack(
			"{sbsb}", "other_keys", snapshot->owners.other_keys, "assumed",
			snapshot->owners.assumed));
}

json_t *restore_own_files(const struct manifest *manifest, const struct task *task) {
	const struct weir_stage *stage = task->handle.info.stage;
	if (task->state == NULL || task->state->ops->store_to_fill == NULL ||
	    manifest_task_count(manifest, stage) != stage->info.parallelism)
		return NULL;
	const struct saved_task saved = manifest_task(manifest, stage, task->handle.info.index);
	return (saved.tagged != NULL) == task->owners.on ? saved.store : NULL;
}

static bool is_rescaled(const struct redistribution *move) {
	return move->old_count != move->stage->info.parallelism;
}

static uint32_t saved_value_size(const struct redistribution *move) {
	return move->stage->info.op->state_size + (move->tagged ? sizeof(owner_tag) : 0);
}

static int refuse(const struct redistribution *move, const char *cause, struct weir_error *error) {
	return weir_reject(
		error,
		"stage %s cannot change its parallelism from %u to %u, because %s; restore it with "
		"parallelism %u",
		move->stage->info.name, move->old_count, move->stage->info.parallelism, cause,
		move->old_count);
}

// Returns the new task for an entry, or -1.
static int64_t choose_task(
	struct redistribution *move, struct weir_record entry, owner_tag owner,
	struct weir_error *error) {
	const unsigned traits = move->stage->traits;
	if (!is_rescaled(move))
		return move->old;
	if (!(traits & WEIR_KEYED))
		return refuse(move, "its operator has keyed state but is not WEIR_KEYED", error);
	if (owner == OWNER_SEVERAL)
		return refuse(move, "records of different keys share entries of its state", error);
	const uint32_t group = owner >= OWNER_GROUP_ZERO ? (uint32_t)owner - OWNER_GROUP_ZERO
							 : key_group(entry.key, entry.key_size);
	if (group_task(group, move->old_count) != move->old ||
	    (owner == OWNER_UNKNOWN && move->owners.other_keys))
		return refuse(
			move,
			"its operator keeps state under other keys than its records', and the "
			"checkpoint does not say which records all of that state belongs to",
			error);
	move->owners.assumed |= owner == OWNER_UNKNOWN && !(traits & WEIR_RECORD_KEYS);
	return group_task(group, move->stage->info.parallelism);
}

static int refuse_collision(const struct redistribution *move, struct weir_error *error) {
	return refuse(move, "two of its tasks have state under the same key", error);
}

// If the operator keeps state under keys other than its records', two old tasks may each have an
// entry for the same key. One new task cannot keep both, so this refuses the rescale.
static int require_new_keys(
	const struct redistribution *move, const struct destination *to, struct weir_error *error) {
	const uint32_t state_size = move->stage->info.op->state_size;
	const uint32_t value_size = stage_value_size(move->stage);
	struct buffer known = {0};
	struct weir_bytes rest = buffer_bytes(&to->entries);
	for (struct weir_record entry; keyed_entry_take(&rest, value_size, &entry);) {
		entry.value = NULL;
		keyed_entry_append(&known, entry);
	}
	struct state_backend *state = to->task->state;
	int result =
		known.failed ? error_no_memory(error) : state->ops->fetch(state, &known, error);
	rest = buffer_bytes(&known);
	for (struct weir_record entry; result == 0 && keyed_entry_take(&rest, value_size, &entry);)
		if (owner_of(entry.value, state_size) != OWNER_UNKNOWN)
			result = refuse_collision(move, error);
	buffer_free(&known);
	return result;
}

// The same check for a dry run, which has no state to look the keys up in.
static int require_distinct_hashes(struct redistribution *move, struct weir_error *error) {
	XXH128_hash_t *hashes = (XXH128_hash_t *)move->key_hashes.data;
	const size_t count = move->key_hashes.size / sizeof(*hashes);
	if (count > 0)
		qsort(hashes, count, sizeof(*hashes), XXH128_cmp);
	for (size_t i = 1; i < count; i++)
		if (XXH128_isEqual(hashes[i - 1], hashes[i]))
			return refuse_collision(move, error);
	return 0;
}

static int load(struct task *task, struct weir_bytes entries, struct weir_error *error) {
	return task->state->ops->load(task->state, entries, error);
}

static int
flush(const struct redistribution *move, struct destination *to, struct weir_error *error) {
	if (to->entries.failed)
		return error_no_memory(error);
	if (to->count == 0)
		return 0;
	const bool may_collide =
		is_rescaled(move) && move->owners.other_keys && to->task->owners.on;
	if ((may_collide && require_new_keys(move, to, error) < 0) ||
	    load(to->task, buffer_bytes(&to->entries), error) < 0)
		return -1;
	to->entries.size = to->count = 0;
	return 0;
}

// A keyed_sink for entries of the old task, whose context is the redistribution.
static int distribute(void *context, struct weir_bytes entries, struct weir_error *error) {
	struct redistribution *move = context;
	const uint32_t state_size = move->stage->info.op->state_size;
	if (!move->dry_run && !is_rescaled(move) && move->tagged == stage_tags_state(move->stage))
		return load(move->destinations[move->old].task, entries, error);
	while (entries.size > 0) {
		struct weir_record entry;
		if (!keyed_entry_take(&entries, saved_value_size(move), &entry))
			return weir_fail(error, "keyed state ends in the middle of an entry");
		const owner_tag owner =
			move->tagged ? owner_of(entry.value, state_size) : OWNER_UNKNOWN;
		const int64_t index = choose_task(move, entry, owner, error);
		if (index < 0)
			return -1;
		if (move->dry_run && move->owners.other_keys &&
		    move->key_hashes.size < KEY_HASHES_SIZE_MAX) {
			const XXH128_hash_t hash =
				XXH3_128bits_withSeed(entry.key, entry.key_size, index);
			buffer_append(&move->key_hashes, &hash, sizeof(hash));
		}
		struct destination *to = &move->destinations[index];
		if (to->task == NULL)
			continue;
		entry.value_size = state_size;
		keyed_entry_append(&to->entries, entry);
		if (to->task->owners.on)
			buffer_append(&to->entries, &owner, sizeof(owner));
		if (++to->count == KV_READ_ENTRIES && flush(move, to, error) < 0)
			return -1;
	}
	return 0;
}

static int read_chain(
	struct storage *storage, const json_t *chain, keyed_sink *sink, void *context,
	struct weir_error *error) {
	struct buffer content = {0};
	int result = 0;
	for (size_t i = 0; result == 0 && i < json_array_size(chain); i++)
		if ((result = blob_read(storage, json_array_get(chain, i), &content, error)) == 0)
			result = sink(context, buffer_bytes(&content), error);
	buffer_free(&content);
	return result;
}

static int load_into(void *state, struct weir_bytes entries, struct weir_error *error) {
	return keyed_load(state, entries, error);
}

// A chain may hold a key several times, with different owner tags, and only the last of them
// counts.
static int
distribute_latest(struct redistribution *move, const json_t *chain, struct weir_error *error) {
	uint64_t seed = 0;
	struct env *env = move->execution->workers[0]->config.env;
	env->random(env, &seed, sizeof(seed));
	struct keyed_state *latest = keyed_new(saved_value_size(move), seed, error);
	struct keyed_snapshot *all = NULL;
	int result = -1;
	if (latest != NULL && read_chain(move->storage, chain, load_into, latest, error) == 0 &&
	    (all = keyed_take_snapshot(latest, error)) != NULL) {
		result = keyed_write(all, 0, distribute, move, error);
		keyed_release(all);
	}
	keyed_free(latest);
	return result;
}

// Opens the saved files as a temporary store, and reads the entries from there.
static int distribute_store(struct redistribution *move, json_t *files, struct weir_error *error) {
	struct kv_factory *factory = move->execution->kv_stores;
	const struct kv_config config = {
		saved_value_size(move), CACHE_MEMORY_MIN, max_u64(move->execution->task_count, 1)};
	struct kv_store *store = factory->make(factory, &config, error);
	if (store == NULL)
		return -1;
	int result = state_read_store(move->storage, files, store, error);
	if (result == 0)
		result = store->ops->scan(store, distribute, move, error);
	store->ops->free(store);
	return result;
}

static int restore_old_task(
	struct redistribution *move, const struct manifest *manifest, struct weir_error *error) {
	const struct saved_task saved = manifest_task(manifest, move->stage, move->old);
	json_t *files = saved.store;
	struct task *successor = NULL;
	for (uint32_t i = move->first; successor == NULL && i <= move->last; i++)
		successor = move->destinations[i].task;
	if (successor == NULL && !move->dry_run)
		return 0;
	move->tagged = saved.tagged != NULL;
	if (json_object_size(files) > 0 && successor != NULL &&
	    restore_own_files(manifest, successor) != NULL)
		return state_read_store(
			move->storage, files,
			successor->state->ops->store_to_fill(successor->state), error);
	int result = 0;
	if (json_object_size(files) > 0)
		result = distribute_store(move, files, error);
	else if (is_rescaled(move) && move->owners.other_keys)
		result = distribute_latest(move, saved.table, error);
	else
		result = read_chain(move->storage, saved.table, distribute, move, error);
	for (uint32_t i = move->first; i <= move->last; i++) {
		if (result == 0)
			result = flush(move, &move->destinations[i], error);
		buffer_free(&move->destinations[i].entries);
	}
	return result;
}

static int redistribute(
	struct execution *execution, struct storage *storage, const struct weir_stage *stage,
	const struct manifest *manifest, bool dry_run, struct weir_error *error) {
	const uint32_t tasks = stage->info.parallelism;
	if (stage->info.op->state_size == 0)
		return 0;
	struct redistribution move = {
		execution, storage,
		stage,     manifest_task_count(manifest, stage),
		dry_run,   .destinations = calloc(tasks, sizeof(*move.destinations))};
	if (move.destinations == NULL)
		return error_no_memory(error);
	for (uint32_t i = 0; !dry_run && i < tasks; i++) {
		struct task *const *found = execution_find(execution, stage->info.index, i);
		move.destinations[i].task = found != NULL ? *found : NULL;
	}
	for (uint32_t old = 0; old < move.old_count; old++) {
		const struct owner_summary owners = manifest_task(manifest, stage, old).owners;
		move.owners.other_keys |= owners.other_keys;
		move.owners.assumed |= owners.assumed;
	}
	int result = 0;
	for (; result == 0 && move.old < move.old_count; move.old++) {
		move.first = group_task(task_first_group(move.old, move.old_count), tasks);
		move.last = group_task(task_first_group(move.old + 1, move.old_count) - 1, tasks);
		result = restore_old_task(&move, manifest, error);
	}
	for (uint32_t i = 0; i < tasks; i++)
		if (move.destinations[i].task != NULL)
			move.destinations[i].task->owners.summary = move.owners;
	if (result == 0)
		result = require_distinct_hashes(&move, error);
	buffer_free(&move.key_hashes);
	free(move.destinations);
	return result;
}

int restore_keyed_state(
	struct execution *execution, struct storage *storage, const struct weir_stage *stage,
	const struct manifest *manifest, struct weir_error *error) {
	return redistribute(execution, storage, stage, manifest, false, error);
}

int restore_check_rescaling(
	struct execution *execution, struct storage *storage, const struct manifest *manifest,
	struct weir_error *error) {
	const struct job *job = execution->plan->job;
	EACH_STAGE (stage, job) {
		const bool always_moves =
			(stage->traits & WEIR_KEYED) && (stage->traits & WEIR_RECORD_KEYS);
		// Only a rejection of the rescale is reported here. A file that cannot be read may
		// just have been pruned by a running job, and the restore reports any real damage.
		if (!always_moves &&
		    manifest_task_count(manifest, stage) != stage->info.parallelism &&
		    redistribute(execution, storage, stage, manifest, true, error) < 0 &&
		    error->fault == WEIR_REJECTED)
			return error_prefix(error, "cannot restore checkpoint %u", manifest->id);
	}
	return 0;
}
