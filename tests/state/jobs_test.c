// Real jobs with their state in RocksDB.
#include "tests/support/shell.h"

#include <criterion/criterion.h>

#define state_pass(script) expect_success(". \"$SOURCE/tests/state/functions.sh\"\n%s", script)

TestSuite(state_jobs, .init = scratch_enter, .fini = scratch_leave);

// 70 MB of keys. The baseline is the same job with next to no state; 8 MiB are for compactions.
Test(state_jobs, state_of_four_times_the_limit_stays_within_it) {
	state_pass(
		"peak() {\n"
		"  counting_job $1 400; rm -rf out\n"
		"  command time -f %M -o $2 weir run job.yaml --fresh -D state.backend=rocksdb \\\n"
		"    -D state.memory=16MiB -D stages.total.parallelism=1 -D "
		"checkpoint.interval=300ms\n"
		"  counts_are_right; leaves_no_working_folder\n"
		"}\n"
		"peak 2000 baseline; peak 170000 full; cat baseline full\n"
		"memory_within $(($(cat full) - $(cat baseline))) $((24 * 1024))");
}

Test(state_jobs, kills_rescales_and_changes_of_backend_keep_counts_exact) {
	state_pass(
		"counting_job 100000 20; sed -i 's/web.address/checkpoint.mode: aligned, &/' "
		"job.yaml\n"
		"for life in rocksdb:2 rocksdb:2 rocksdb:3 memory:3 rocksdb:2 memory:1 rocksdb:1; "
		"do\n"
		"  run_for_a_while -D state.backend=${life%:*} -D "
		"stages.total.parallelism=${life#*:}\n"
		"  [ $(ls work | wc -l) = 1 ]\n"
		"done\n"
		"mkdir work/weir-state-mine; touch work/weir-state-mine/file\n"
		"run_job -D state.backend=rocksdb -D stages.total.parallelism=1; counts_are_right\n"
		"rm work/weir-state-mine/file; rmdir work/weir-state-mine; "
		"leaves_no_working_folder");
}

Test(state_jobs, checkpoints_share_files_even_across_a_restart_and_prune_the_rest) {
	state_pass("counting_job 100000 20; set -- -D state.backend=rocksdb\n"
	           "weir run job.yaml \"$@\" -D stages.read.rate=50000 -D checkpoint.interval=1h "
	           "2>log &\n"
	           "sleep 1; eventually weir stop job.yaml --savepoint saved; wait $!\n"
	           "ls checkpoints/*/data/*.sst >before\n"
	           "weir run job.yaml \"$@\" -D stages.read.rate=10 -D checkpoint.interval=500ms "
	           "--summary summary 2>log &\n"
	           "eventually has_passed 2; weir stop job.yaml; wait $!\n"
	           "jq -e '.checkpoints[] | select(.id == 2) | .written_bytes * 10 < .state_bytes' "
	           "summary\n"
	           "xargs ls <before; run_job \"$@\"; counts_are_right\n"
	           "exits 2 ls checkpoints/*/data/*.sst\n"
	           "rm -r out checkpoints; run_job \"$@\" --from saved; counts_are_right\n"
	           "rm -r out checkpoints; printf x | dd of=$(ls -S saved/data/* | sed -n 1p) "
	           "conv=notrunc\n"
	           "exits 1 run_job \"$@\" --from saved; says log 'is altered'; "
	           "leaves_no_working_folder");
}

Test(state_jobs, windows_add_up_through_kills) {
	state_pass("counting_job 15000 20\n"
	           "run_with_kills -D state.backend=rocksdb -D stages.total.window=100ms -D "
	           "stages.read.rate=20000\n"
	           "rows_in out | mawk -F, '$3 < 1 { exit 1 } { n[$2] += $3 } END { for (k in n) "
	           "print k, n[k] }' |\n"
	           "  LC_ALL=C sort | cmp - <(sed 's/$/ 2/' keys)\n"
	           "leaves_no_working_folder");
}

// A window has more keys than the tables hold, so its totals come back from the database.
Test(state_jobs, windowed_sums_outgrow_memory_and_survive_kills_and_rescales) {
	state_pass("windowed_sums_are_exact");
}

Test(state_jobs, a_full_disk_is_named) {
	need_root();
	expect_success("BASH_ENV=$SOURCE/tests/support/functions.sh unshare --mount bash -c "
	               "'. \"$SOURCE/tests/state/functions.sh\"; a_full_disk_is_named'");
}

Test(state_jobs, bad_settings_are_named) {
	state_pass(
		"counting_job 10 5; set -- job.yaml -D state.backend=rocksdb\n"
		"exits 2 weir check \"$@\" -D state.memory=1MiB 2>log; says log 'at least 32 MiB'\n"
		"exits 2 weir check \"$@\" -D state.dir=s3://bucket 2>log; says log 'a local "
		"folder'\n"
		"exits 2 weir run \"$@\" -D state.dir=keys/work 2>log; says log 'Not a directory; "
		"set state.dir'\n"
		"weir check \"$SOURCE/conf/rocksdb.yaml\"");
}
