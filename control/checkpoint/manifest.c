#include "control/checkpoint/manifest.h"

#include "control/base/json.h"
#include "dataplane/base/error.h"

json_t *manifest_stages(const struct job *job) {
	json_t *description = job_describe(job);
	json_t *stages = json_incref(json_object_get(description, "stages"));
	json_decref(description);
	return stages;
}

static json_t *shape_of(const struct job *job) {
	json_t *shape = json_array();
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++) {
		json_t *own = json_pack("[si]", stage->info.name, (int)stage->info.parallelism);
		for (uint32_t i = 0; i < stage->info.input_count; i++)
			json_array_append_new(
				own,
				json_pack(
					"[is]", (int)stage->info.inputs[i].stage->info.index,
					exchange_names[stage->info.inputs[i].exchange]));
		json_array_append_new(shape, own);
	}
	return shape;
}

// A rebalance that has become a hash has the same channels. Its receiver took any key before, so it
// can take the records that were in flight.
static void accept_rebalances(json_t *shape, const json_t *saved) {
	for (size_t stage = 0; stage < json_array_size(shape); stage++) {
		json_t *own = json_array_get(shape, stage);
		for (size_t i = 2; i < json_array_size(own); i++) {
			json_t *input = json_array_get(own, i);
			json_t *old =
				json_array_get(json_array_get(json_array_get(saved, stage), i), 1);
			if (json_is_string(old) &&
			    strcmp(json_string_value(old), "rebalance") == 0 &&
			    strcmp(json_string_value(json_array_get(input, 1)), "hash") == 0)
				json_array_set(input, 1, old);
		}
	}
}

bool manifest_has_shape(const json_t *manifest, const struct job *job) {
	json_t *shape = shape_of(job);
	accept_rebalances(shape, json_object_get(manifest, "shape"));
	bool same = json_equal(shape, json_object_get(manifest, "shape"));
	json_decref(shape);
	return same;
}

json_t *manifest_new(
	const struct job *job, uint32_t id, uint64_t in_flight_bytes, json_t *facts,
	json_t *tasks) {
	return json_pack(
		"{sisIsososOsO}", "id", id, "in_flight_bytes", (json_int_t)in_flight_bytes,
		"stages", manifest_stages(job), "shape", shape_of(job), "facts", facts, "tasks",
		tasks);
}

int manifest_mark_committed(json_t *record, struct weir_error *error) {
	json_t *manifest = json_copy(json_object_get(record, "checkpoint"));
	if (json_object_set_new(record, "checkpoint", manifest) < 0 ||
	    json_object_set(manifest, "committed", json_true()) < 0)
		return error_no_memory(error);
	return 0;
}

static int add_file(void *files, json_t *reference) {
	return json_array_append(files, json_object_get(reference, "file"));
}

json_t *manifest_files(json_t *manifest) {
	json_t *files = json_array();
	if (blob_each_file(manifest, add_file, files) < 0)
		json_replace(&files, NULL);
	return files;
}

struct copying {
	struct storage *from;
	struct storage *to;
	struct blob_name name;
	const char *token;
	uint32_t count;
	struct buffer content;
	struct weir_error *error;
};

static struct blob_writer copy_writer(const struct copying *copying, uint32_t number) {
	return blob_writer(copying->to, copying->name, "copy-%s-%u", copying->token, number);
}

static int copy_blob(void *context, json_t *reference) {
	struct copying *copying = context;
	if (blob_read(copying->from, reference, &copying->content, copying->error) < 0)
		return -1;
	struct blob_writer writer = copy_writer(copying, copying->count++);
	json_t *copy = blob_finish(
		&writer, blob_append(&writer, buffer_bytes(&copying->content), copying->error),
		copying->error);
	if (copy == NULL)
		return -1;
	json_object_clear(reference);
	return json_object_update_new(reference, copy) < 0 ? error_no_memory(copying->error) : 0;
}

int manifest_copy(
	json_t *manifest, struct storage *from, struct storage *to, struct blob_name name,
	const char *token, struct weir_error *error) {
	struct copying copying = {from, to, name, token, .error = error};
	int result = blob_each_file(manifest, copy_blob, &copying);
	for (uint32_t number = 0; result < 0 && number < copying.count; number++)
		to->ops->remove(to, copy_writer(&copying, number).name);
	buffer_free(&copying.content);
	return result;
}
