// Exactly once for files, with support/connector_probe.c in the place of the runtime.
#include "tests/files/files.h"

TestSuite(file_restore, .init = scratch_enter, .fini = scratch_leave);

Test(file_restore, rows_appear_only_once_committed) {
	files_pass("writer 0 1 0 row:a barrier:1 barrier:2 row:b barrier:9 row:c barrier:10 "
	           "commit:9 row:d\n"
	           "holds out ab 1\n"
	           "writer 0 2 10 row:d barrier:11 commit:11 barrier:12 commit:12 succeed\n"
	           "holds out abcd 0; [ \"$(ls out | wc -l)\" = 5 ]\n"
	           "writer 0 3 12 succeed; holds out abcd 0");
}

Test(file_restore, a_restore_commits_its_checkpoint_and_drops_what_came_after) {
	files_pass("writer 0 1 0 row:a barrier:1 row:b barrier:2 crash; holds out '' 2\n"
	           "writer 0 2 1 open-only; holds out a 1\n"
	           "writer 0 3 1 row:b barrier:2 commit:2; holds out ab 0");
}

Test(file_restore, after_a_rescale_one_task_commits_for_several) {
	files_pass("writer 0 1 0 row:a barrier:1 crash; writer 1 1 0 row:b barrier:1 crash\n"
	           "writer 0 2 1; holds out ab 0");
}

Test(file_restore, a_restore_that_would_repeat_or_lose_output_is_refused) {
	files_pass("writer 0 1 0 row:a barrier:1 row:b barrier:2 commit:2\n"
	           "exits 2 writer 0 2 1 2>log; says log 'would repeat'; holds out ab 0\n"
	           "rm out/part-*2-1-*; exits 1 writer 0 2 2 2>log; says log 'output is missing'");
}

Test(file_restore, a_savepoint_goes_on_in_another_folder) {
	files_pass("writer 0 1 0 row:a barrier:1 crash; sed -i 's/\"out\"/new/' job.yaml\n"
	           "writer 0 2 1 row:b barrier:2 commit:2 succeed; holds out a 0; holds new b 0");
}

Test(file_restore, reading_resumes_exactly_while_the_parallelism_changes) {
	files_pass("mkdir in; awkward 30000 >in/1.csv; { echo id,a,b; seq -f %.0f,, 30000 59999; } "
	           "| gzip >in/2.csv.gz\n"
	           "for life in 0 1 2 3 4 5; do\n"
	           "  tasks=$((life % 3 + 1))\n"
	           "  checkpointed_job \"path: in, value: id, split-size: 90kb, parallelism: "
	           "$tasks\"\n"
	           "  for task in $(seq 0 $((tasks - 1))); do\n"
	           "    probe 0 $task $((life + 1)) $life stop:$((life < 5 ? 2 "
	           ": 0)) >>got\n"
	           "  done\n"
	           "  [ $life = 5 ] || [ \"$(wc -l <got)\" -lt 60000 ]\n"
	           "done\n"
	           "sort -n got | cmp - <(seq 0 59999)");
}
