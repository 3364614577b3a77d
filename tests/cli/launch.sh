# shellcheck shell=bash
# Starting the nodes of a job.

save_the_environment_of_two_ranks() {
	# shellcheck disable=SC2016 # each rank's shell expands it
	mpirun --allow-run-as-root --oversubscribe --bind-to none --mca oob_tcp_if_include lo -n 2 \
		sh -c 'env -0 >rank-$OMPI_COMM_WORLD_RANK'
}

each_node_logged_its_start() {
	printf 'weir[%s]: started\n' left right.lab | diff - <(sort log)
}

the_lock_is_released() {
	flock --wait 5 lock true
}

one_of_a_thing_is_not_a_plural() {
	two_nodes 'device: memif' 'device: memif'
	for command in check run; do
		weir $command job.yaml -D stages.make.records=1
	done >said 2>&1
	says said 'finished: 1 record in'
	exits 1 grep -E ' 1 [a-z]{2,}s\b' said
}

# ---- What the launcher runs in the place of nodes. One tells the other that it is ready by a file. ----

# Sleeps in short steps, because bash runs a trap only between commands.
linger() {
	for _ in {1..2000}; do sleep 0.01; done
	exit 2
}

succeed() { exit 0; }
exit_2() { exit 2; }
kill_self() { kill -KILL $$; }

exit_1_later() {
	sleep 0.1
	exit 1
}

await_stop() {
	trap 'touch stopped; exit 0' TERM
	touch ready
	linger
}

hold_the_lock() {
	exec 9>lock
	flock 9
	touch ready
	linger
}

fail_when_ready() {
	eventually test -e ready
	exit 1
}

stop_the_launcher() {
	trap 'exit 0' TERM
	eventually test -e ready
	kill $PPID
	linger
}

kill_the_launcher() {
	eventually test -e ready
	kill -KILL $PPID
}
