#!/usr/bin/env bash
# with_broker.sh make_released.sh WEIR FOLDER: has a released weir write the fixtures of released.sh,
# one in each subfolder of FOLDER. format-1/ was made by the build of commit 891d33e. Beside its
# checkpoints, a fixture has the messages that were committed then, and the commit markers.
SOURCE=$(realpath "${0%/*}/../..")
PATH=$(dirname "$(realpath "$1")"):$SOURCE/build/tests:$PATH
fixtures=$(realpath -m "$2")
# shellcheck source=tests/support/functions.sh
source "$SOURCE/tests/support/functions.sh"
# shellcheck source=tests/kafka/released.sh
source "$SOURCE/tests/kafka/released.sh"

# A paused broker lets one more checkpoint complete, and keeps its output from being committed.
kill_before_a_commit() {
	local broker last
	broker=$(cat "$KAFKA_DIR/pid")
	kill -STOP -- "-$broker"
	last=$(logged .checkpoint.id)
	eventually log_has_passed .checkpoint.id "$last"
	kill_job
	kill -CONT -- "-$broker"
}

make_pending() {
	start_job -D checkpoint.interval=2s -D checkpoint.mode=unaligned -D stages.slow.delay=20ms
	eventually has_more_than to 0
	sleep 0.5
	kill_before_a_commit
}

make_first() {
	start_job -D checkpoint.interval=3s -D stages.read.rate=100
	sleep 2
	kill_before_a_commit
}

make_savepoint() {
	start_job -D checkpoint.interval=1s -D stages.read.rate=100
	eventually has_more_than to 0
	sleep 0.5
	weir stop job.yaml "${checkpoints[@]}" --savepoint savepoint
	wait "$running"
}

for name in pending first savepoint; do
	scratch=$(mktemp -d)
	cd "$scratch" || exit
	released_job
	"make_$name"
	consume to -K: >written
	for task in 0 1; do
		echo "$(marker_group $task) $(admin offset to "$(marker_group $task)")"
	done | sed '/ -/d' >markers
	[ ! -d savepoint ] || rm -r checkpoints
	rm -rf job.yaml log "${fixtures:?}/$name"
	find . -mindepth 1 -type d -empty -delete
	mkdir -p "$fixtures"
	cp -r . "$fixtures/$name"
	rm -r "$scratch"
done
