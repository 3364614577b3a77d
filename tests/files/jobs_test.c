// Files under real checkpoints, kills and nodes.
#include "tests/files/files.h"

TestSuite(file_jobs, .init = scratch_enter, .fini = scratch_leave);

Test(file_jobs, a_copy_survives_kills) {
	files_pass("sales 100000 >in.csv\n"
	           "copy_job 'path: in.csv, rate: 200000, split-size: 300kb, parallelism: 2' out; "
	           "run_with_kills\n"
	           "cmp <(tail -n +2 in.csv | LC_ALL=C sort) <(rows_in out)\n"
	           "[ \"$(head -qn1 out/part-* | uniq)\" = id,shop,amount ]\n"
	           "[ \"$(ls -A out | grep -v ^part-)\" = _SUCCESS ]");
}

Test(file_jobs, sums_survive_kills_while_they_are_emitted) {
	files_pass("sales 30000 >in.csv; total_job sum 'path: in.csv, key: id, value: amount' out\n"
	           "sed -i 's/from: total/from: slow/' job.yaml\n"
	           "echo '- {name: slow, op: throttle, from: total, delay: 60us, parallelism: 3}' "
	           ">>job.yaml\n"
	           "run_with_kills\n"
	           "cmp <(tail -n +2 in.csv | cut -d, -f1,3 | LC_ALL=C sort) <(rows_in out)\n"
	           "[ \"$(head -qn1 out/part-* | uniq)\" = id,sum ]");
}

Test(file_jobs, a_savepoint_takes_new_tasks_and_a_new_folder_but_no_changed_input) {
	files_pass("mkdir in; file=in/$'caf\\xe9'.csv; sales 100000 >$file\n"
	           "checkpointed_job 'path: in, rate: 20000, split-size: 100kb, parallelism: 3'\n"
	           "echo \"name: files-$$\" >>job.yaml; run_job -D checkpoint.interval=20ms &\n"
	           "eventually compgen -G 'out/part-*'; weir stop job.yaml --savepoint saved; wait "
	           "$!\n"
	           "[ ! -e out/_SUCCESS ]; sed -i 's/rate: 20000, //; s/ism: 3/ism: 2/; "
	           "s/\"out\"/new/' job.yaml\n"
	           "cp -p $file kept; printf 7 | dd of=$file bs=1 seek=900000 conv=notrunc "
	           "status=none\n"
	           "exits 2 run_job --from saved; says log 'caf.*csv has changed'\n"
	           "cp -p kept $file; run_job --from saved\n"
	           "cmp <(tail -n +2 kept | LC_ALL=C sort) <({ rows_in out; rows_in new; } | "
	           "LC_ALL=C sort)");
}

Test(file_jobs, nodes_share_files_or_read_their_own) {
	files_pass("total_job count 'path: in' \"$PWD/out\"; two_nodes\n"
	           "mkdir -p {a,b}/in; cp job.yaml a; cp job.yaml b; echo x | tee {a,b}/in/1; echo "
	           "y >b/in/2\n"
	           "both() { \"${@:2}\" a/job.yaml --node a -D stages.read.files=$1 2>log &\n"
	           "  \"${@:2}\" b/job.yaml --node b -D stages.read.files=$1; wait $!; }\n"
	           "both shared exits 2 weir run; says log 'different input: 2'\n"
	           "both local weir run; [ \"$(rows_in out | xargs)\" = 'x,2 y,1' ]\n"
	           "rm -r out; echo y >a/in/2\n"
	           "both shared weir run; [ \"$(rows_in out | xargs)\" = 'x,1 y,1' ]");
}
