#!/usr/bin/env bash
# make.sh WEIR FOLDER: has a released weir write the checkpoints that restore.sh tests, one in each
# subfolder of FOLDER. format-1/ was made by the build of commit 891d33e. Needs jq and strace.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 WEIR FOLDER [NAME...]" >&2 && exit 2; }
weir=$(realpath "$1")
fixtures=$(realpath -m "$2")
# shellcheck source=tests/released/jobs.sh
source "$(dirname "$0")/jobs.sh"

last_record_has() {
	local records=(checkpoints/*/log/????????????)
	tail -n +2 "${records[-1]}" 2>/dev/null | jq -e -n "input.checkpoint | $1" >/dev/null 2>&1
}

# start_until FILTER OPTION...: leaves the job paused with a last checkpoint that passes the filter.
start_until() {
	"$weir" run job.yaml -D checkpoint.interval=100ms "${@:2}" &
	until last_record_has "$1" && kill -STOP $! && last_record_has "$1"; do
		kill -CONT $!
		sleep 0.01
	done
}

kill_when() {
	start_until "$@"
	kill -KILL $!
	wait $! || true
}

slowly=(-D stages.sales.rate=1500 -D stages.visits.rate=900)

make_memory() {
	kill_when '.id >= 6 and all(.tasks.sum[], .tasks.count[]; .keyed | length > 1)
		and any(.tasks.sum[].keyed[]; .file)' "${slowly[@]}"
}

make_rocksdb() {
	kill_when 'all(.tasks.sum[], .tasks.count[]; .rocksdb | length > 3)
		and any(.tasks.sum[].rocksdb[]; .file)' "${slowly[@]}" -D checkpoint.interval=500ms
}

make_savepoint() {
	start_until '.id >= 8' "${slowly[@]}"
	kill -CONT $!
	"$weir" stop job.yaml --savepoint savepoint
	wait $!
	rm -r checkpoints
}

make_finished() {
	"$weir" run job.yaml
}

make_window() {
	kill_when '.id >= 3' -D stages.sales.rate=1000
	date -u +%FT00:00:00Z >open-window
}

# `overtook` shows saved outputs, which for `later` are partial sums. A part of `slow` without saved
# inputs has 160 bytes.
make_in_flight() {
	kill_when '.id >= 5 and .tasks.read[0].overtook and .tasks.sales[0].overtook
		and .tasks.later[0].overtook and all(.tasks.slow[]; .part.size > 200)' \
		-D stages.slow.delay=2ms -D stages.later.delay=1ms
}

# Kills the job as a sink is about to rename its third draft, whose checkpoint is complete.
make_drafts() {
	strace -f -o /dev/null -e trace=renameat -e inject=renameat:error=EIO:signal=KILL:when=3 \
		"$weir" run job.yaml -D checkpoint.interval=200ms \
		-D stages.notes.rate=400 -D stages.visits.rate=400 -D stages.words.rate=400 || true
	compgen -G '*/.part-*' >/dev/null
}

make_generated() {
	kill_when '.id >= 4' -D stages.make.rate=20000
}

make_input_rules() {
	kill_when '.id >= 3' -D stages.unproven.rate=300 -D stages.marks.rate=300 \
		-D stages.nested.rate=300 -D stages.passed.rate=300
	rm -r marks nested unproven.tsv
}

names=("${@:3}")
[ $# -gt 2 ] || names=(memory rocksdb savepoint finished window in_flight drafts generated input_rules)
for name in "${names[@]}"; do
	scratch=$(mktemp -d)
	cd "$scratch"
	"${name}_job"
	"make_$name"
	rm -rf work job.yaml ./*.csv ./*.jsonl "${fixtures:?}/$name"
	find . -mindepth 1 -type d -empty -delete
	mkdir -p "$fixtures"
	cp -r . "$fixtures/$name"
	rm -r "$scratch"
done
