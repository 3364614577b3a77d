#include "tests/files/files.h"

TestSuite(write_file, .init = scratch_enter, .fini = scratch_leave);

Test(write_file, bytes_pass_unchanged) {
	files_pass(
		"{ printf '\\xef\\xbb\\xbf\\r\\n\\0'; seq 900000 | gzip -1; } >in.gz\n"
		"copy_job 'path: in.gz, format: bytes' out; run_job; cat out/part-* | cmp - in.gz\n"
		"copy_job 'path: \"-\", format: bytes'; cat in.gz | run_job | cmp - in.gz");
}

Test(write_file, a_pipe_between_nodes_carries_bytes_until_its_reader_leaves) {
	files_pass("copy_job 'path: \"-\", format: bytes, nodes: [a]'; sed -i 's/from: read/&, "
	           "nodes: [b]/' job.yaml\n"
	           "two_nodes\n"
	           "tar -cf in.tar -C \"$SOURCE\" dataplane drivers\n"
	           "cat in.tar | weir run job.yaml --node a &\n"
	           "weir run job.yaml --node b | cmp - in.tar; wait $!\n"
	           "exits 1 weir run job.yaml --node a </dev/zero &\n"
	           "exits 1 weir run job.yaml --node b 2>log | head -c 1 >got; wait $!\n"
	           "says log 'reader of stdout'");
}

Test(write_file, a_slow_pipe_is_passed_on_at_once) {
	files_pass("mkfifo fifo; copy_job 'path: fifo, format: csv'\n"
	           "run_job >got &\n"
	           "exec 3>fifo; printf 'a,b\\n1,2\\n' >&3; eventually says got 1,2\n"
	           "exec 3>&-; wait $!");
}

Test(write_file, the_results_of_another_run_are_left_alone) {
	files_pass("seq 5 >in.txt; copy_job 'path: in.txt' out; run_job; cp -a out before\n"
	           "exits 2 run_job; says log 'results of another run'; diff -r before out\n"
	           "rm out/part-*; exits 2 run_job; says log _SUCCESS");
}

Test(write_file, a_failed_job_leaves_nothing) {
	files_pass("{ sales 100000; echo bad; } >in.csv; copy_job 'path: in.csv' deep/out\n"
	           "exits 1 run_job; [ -z \"$(ls -A deep/out)\" ]");
}

Test(write_file, a_full_disk_fails_the_job) {
	need_root();
	files_pass("sales 100000 >in.csv; copy_job 'path: in.csv' small/out; mkdir small\n"
	           "unshare --mount bash -ec 'mount -t tmpfs -o size=64k none small\n"
	           "  weir run job.yaml 2>log || echo $? >status; ls -A small/out >left'\n"
	           "says status '^1$'; says log 'No space left on device'; [ ! -s left ]");
}
