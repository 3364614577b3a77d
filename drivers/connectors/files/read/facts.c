#include "drivers/connectors/files/read/facts.h"

#include "dataplane/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define SAMPLE_SIZE (32 * KIB)

bool files_are_local(const struct weir_stage *stage) {
	return strcmp(weir_option_text(stage, "files"), "local") == 0;
}

static int hash_ends(const struct listed *file, uint64_t *hash, struct weir_error *error) {
	uint8_t ends[2 * SAMPLE_SIZE] = {0};
	size_t size = min_u64(file->version.size, SAMPLE_SIZE);
	int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int result = 0;
	if (fd < 0 || pread(fd, ends, size, 0) < 0 ||
	    pread(fd, ends + size, size, file->version.size - size) < 0)
		result = weir_fail(error, "cannot read %s: %s", file->path, strerror(errno));
	if (fd >= 0)
		close(fd);
	*hash = XXH3_64bits(ends, 2 * size);
	return result;
}

int facts_add_file(struct weir_stage *stage, const struct listed *file, struct weir_error *error) {
	uint64_t hash = 0;
	if (hash_ends(file, &hash, error) < 0)
		return -1;
	char value[64];
	snprintf(
		value, sizeof(value), "%" PRIu64 " bytes, hash %016" PRIx64, file->version.size,
		hash);
	if (weir_stage_fact(stage, !files_are_local(stage), file->name, value, error) < 0)
		return -1;
	if (file->version.size <= 2 * SAMPLE_SIZE)
		return 0;
	// An edit in the middle shows only in the time, which differs between hosts' copies.
	char name[PATH_MAX + 32];
	snprintf(name, sizeof(name), "modification time of %s", file->name);
	snprintf(
		value, sizeof(value), "%ld.%09ld", file->version.modified.tv_sec,
		file->version.modified.tv_nsec);
	return weir_stage_fact(stage, false, name, value, error);
}

int facts_add_placement(struct weir_stage *stage, struct weir_error *error) {
	if (!files_are_local(stage))
		return 0;
	uint32_t parallelism = weir_stage_info(stage)->parallelism;
	uint64_t hash = 0;
	for (uint32_t task = 0; task < parallelism; task++) {
		uint32_t node = weir_stage_node(stage, task);
		hash = XXH3_64bits_withSeed(&node, sizeof(node), hash);
	}
	char value[64];
	snprintf(value, sizeof(value), "%u tasks, hash %016" PRIx64, parallelism, hash);
	return weir_stage_fact(
		stage, false, "placement of the tasks that read local files", value, error);
}
