# shellcheck shell=bash
# write-file, to folders and to pipes.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

bytes_pass_unchanged() {
	{
		printf '\xef\xbb\xbf\r\n\0'
		seq 900000 | gzip -1
	} >in.gz
	copy_job 'path: in.gz, format: bytes' out
	run_job
	cat out/part-* | cmp - in.gz
	copy_job 'path: "-", format: bytes'
	run_job < <(cat in.gz) | cmp - in.gz
}

a_pipe_between_nodes_carries_bytes_until_its_reader_leaves() {
	copy_job 'path: "-", format: bytes, nodes: [a]'
	edit job.yaml 's/from: read/&, nodes: [b]/'
	two_nodes
	tar -cf in.tar -C "$SOURCE" dataplane drivers
	weir run job.yaml --node a < <(cat in.tar) &
	weir run job.yaml --node b | cmp - in.tar
	wait $!
	exits 1 weir run job.yaml --node a </dev/zero &
	exits 1 weir run job.yaml --node b 2>log | head -c 1 >got
	wait $!
	says log 'reader of stdout'
}

a_slow_pipe_is_passed_on_at_once() {
	mkfifo fifo
	copy_job 'path: fifo, format: csv'
	run_job >got &
	exec 3>fifo
	printf 'a,b\n1,2\n' >&3
	eventually says got 1,2
	exec 3>&-
	wait $!
}

the_results_of_another_run_are_left_alone() {
	seq 5 >in.txt
	copy_job 'path: in.txt' out
	run_job
	cp -a out before
	exits 2 run_job
	says log 'results of another run'
	diff -r before out
	rm out/part-*
	exits 2 run_job
	says log _SUCCESS
}

a_failed_job_leaves_nothing() {
	{
		sales 100000
		echo bad
	} >in.csv
	copy_job 'path: in.csv' deep/out
	exits 1 run_job
	[ -z "$(ls -A deep/out)" ]
}

a_full_disk_fails_the_job() {
	sales 100000 >in.csv
	copy_job 'path: in.csv' small/out
	mkdir small
	mount -t tmpfs -o size=64k none small
	exits 1 run_job
	says log 'No space left on device'
	ls -A small/out >left
	[ ! -s left ]
}
