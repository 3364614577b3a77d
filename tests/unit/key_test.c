#include "dataplane/record/key.h"

#include <criterion/criterion.h>
#include <isa-l/crc.h>

// Stored state depends on these.
Test(key, groups_follow_the_documented_formula) {
	cr_assert_eq(key_group((const uint8_t *)"123456789", 9), 0xE3069283U * 0x9E3779B1U >> 17);
	uint8_t key[40];
	for (uint32_t size = 0; size < sizeof(key); size++) {
		key[size] = size * 37;
		cr_assert_eq(
			key_group(key, size),
			~crc32_iscsi(key, (int)size, UINT32_MAX) * 0x9E3779B1U >> 17);
	}
}

Test(key, each_task_owns_one_run_of_groups) {
	for (uint32_t tasks = 1; tasks <= KEY_GROUPS; tasks += tasks / 3 + 1) {
		bool contiguous = task_first_group(tasks, tasks) == KEY_GROUPS;
		for (uint32_t group = 0; group < KEY_GROUPS; group++) {
			uint32_t task = group_task(group, tasks);
			contiguous &= task_first_group(task, tasks) <= group &&
				group < task_first_group(task + 1, tasks);
		}
		cr_assert(contiguous, "%u tasks", tasks);
	}
}

Test(key, regular_keys_spread_evenly) {
	enum { TASKS = 64, EACH = 1000 };
	for (int shift = 0; shift < 48; shift++) {
		uint32_t counts[TASKS] = {0};
		for (uint64_t i = 0; i < TASKS * EACH; i++)
			counts[group_task(
				key_group((const uint8_t *)&(uint64_t){i << shift}, 8), TASKS)]++;
		for (int task = 0; task < TASKS; task++)
			cr_assert(
				counts[task] > EACH * 0.8 && counts[task] < EACH * 1.2,
				"shift %d: %u", shift, counts[task]);
	}
}
