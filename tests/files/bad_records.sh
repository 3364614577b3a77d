# shellcheck shell=bash
# `on-error` and `bad-records` of read-file.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

SKIP='on-error: skip, bad-records: bad'

# The exact bytes of each record in the folders, one to a line.
kept() {
	find "${@:-bad}" -name 'part-*' -exec cat {} + >entries
	jq -r '.record // empty' entries
	jq -r '.record_base64 // empty' entries | while read -r text; do
		base64 -d <<<"$text"
		echo
	done
}

# mixed ROWS: writes in.csv, and its good and bad rows, sorted, to "good" and "wrong".
mixed() {
	mawk -v rows="$1" 'BEGIN {
		srand(3)
		n = split("%d,x|%d,x,1,2|%d,\"open,1|%d,\"a\"b,1", form, "|")
		print "id,note,n" >"in.csv"
		for (i = 0; i < rows; i++) {
			bad = rand() < (int(i / 5000) % 2 ? 0.5 : 0.01)
			row = sprintf(bad ? form[1 + int(rand() * n)] : i % 5 ? "%d,x,1" : "%d,\"y,z\",1", i)
			print row >"in.csv"
			print row >(bad ? "wrong" : "good")
		}
	}'
	LC_ALL=C sort -o good good
	LC_ALL=C sort -o wrong wrong
}

# all_accounted_for [FOLDER...]: each row of `mixed` is in "out" or those folders, once.
all_accounted_for() {
	rows_in out | cmp - good
	kept "$@" | LC_ALL=C sort | cmp - wrong
}

the_default_fails_and_names_the_option() {
	printf 'k,v\na\n' >in.csv
	copy_job 'path: in.csv'
	exits 1 run_job
	says log "in.csv:2: .*1 field.*'on-error: skip'"
}

options_that_cannot_work_are_refused() {
	mkdir in
	echo a >in/1
	ln -s in link
	copy_job 'path: in, bad-records: bad'
	exits 2 run_job
	says log "needs 'on-error: skip'"
	for read in 'in, bad-records: in' 'link, bad-records: ./in/x/y' '"i*/*", bad-records: in/bad'; do
		copy_job "path: $read, on-error: skip"
		exits 2 run_job
		says log 'inside the input'
	done
	copy_job 'path: in, on-error: skip, bad-records: out' out
	exits 2 run_job
	says log 'a folder of its own'
	[ "$(ls in)" = 1 ]
}

every_kind_of_bad_csv_row_is_kept_exactly() {
	{
		printf '%s\n' 'a,1' '"q""r",x,n/a' $'\xe9,x,1' 'a,"b"c,1' 'a,x,1e99' $'a,"two\nlines",1,2'
		printf '%0700000d\n' 0
		printf '%02000d\n' 0
		printf '%s\n' 'a,"stray,1' 'a,"open,1'
	} >wrong
	{
		echo k,t,v
		sed -e '/two$/!s/$/\r\nb,x,1/' -e '/stray/s/$/\nb,9",1,\nb,x,1/' wrong | sed '/9"/s/,$//'
	} >in.csv
	edit in.csv 's/^b,9",1/b",9,1/'
	total_job sum "path: in.csv, key: k, value: v, $SKIP"
	gives 'k,sum\n"b""",1\nb,11\n' -D records.max-size=1kb
	says log 'skipping bad record 1: .*in.csv:2: column 3'
	says log 'skipped 10 bad records'
	cmp <(kept bad | LC_ALL=C sort) <(LC_ALL=C sort wrong)
	jq -r 'select(.record // "" | contains("n/a")) | "\(.origin) \(.reason)"' entries >got
	says got "in.csv:4 .*'n/a' is not a number"
}

bad_json_and_lines_are_kept_exactly() {
	printf '%s\n' '{"k":"\u00e9","v":"\u0078"}' '{"k":' '[1]' $'{"k":"\xff"}' >wrong
	sed 's/$/\n{"k":"a","v":1}/' wrong >in.jsonl
	total_job sum "path: in.jsonl, key: k, value: v, $SKIP"
	gives 'k,sum\na,4\n'
	kept bad | cmp - wrong
	total_job sum 'path: "-", key: 1, value: 2, on-error: skip'
	printf '\xff\xfe 1\na 1\na\na x\na 2' | gives 'key,sum\na,3\n'
	says log 'skipped 3 bad records$'
	echo a 1 | iconv -t utf-16 | exits 1 run_job
	says log "set 'encoding'"
}

a_doubtful_decimal_mark_is_not_skipped() {
	printf 'k;v\na;1.234\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v, on-error: skip'
	exits 1 run_job
	says log "set 'decimal'"
}

splits_agree_on_what_is_bad() {
	mixed 20000
	copy_job "path: in.csv, split-size: 1031, parallelism: 3, $SKIP" out
	run_job
	all_accounted_for bad
	says log "skipped $(wc -l <wrong) bad"
}

only_a_finished_run_shows_its_records_and_no_other_joins_them() {
	mixed 20000
	copy_job "path: in.csv, $SKIP"
	exits 1 run_job >/dev/full
	[ -z "$(ls -A bad)" ]
	run_job >got
	exits 2 run_job
	says log 'bad-records: .*another run'
	kept bad | LC_ALL=C sort | cmp - wrong
}

memory_is_bounded_when_every_row_is_bad() {
	copy_job "path: '-', format: jsonl, $SKIP"
	{ seq -f '%0999.0f' 100000 && head -c 100M /dev/zero; } |
		/usr/bin/time -o peak -f %M weir run job.yaml -D records.max-size=1mb 2>log
	says log 'skipped 100001 bad'
	[ "$(wc -l <log)" -lt 30 ]
	echo {} | /usr/bin/time -o least -f %M weir run job.yaml -D stages.read.bad-records=none
	memory_within $(($(<peak) - $(<least))) 30000
}

records_are_kept_once_through_kills() {
	mixed 60000
	copy_job "path: in.csv, rate: 60000, split-size: 100kb, parallelism: 2, $SKIP" out
	run_with_kills
	all_accounted_for bad
	says log "skipped $(wc -l <wrong) bad"
	[ -z "$(find bad -name '.*')" ]
}

tasks_and_options_may_change_at_a_restore() {
	mixed 40000
	checkpointed_job "path: in.csv, rate: 5000, split-size: 100kb, parallelism: 3, $SKIP"
	echo "name: bad-records-$$" >>job.yaml
	run_job -D checkpoint.interval=20ms &
	eventually compgen -G 'bad/part-*'
	weir stop job.yaml --savepoint saved
	wait $!
	local faster=(--from saved -D stages.read.rate=1e9 -D stages.read.parallelism=2)
	cp -a out out-at-savepoint
	cp -a bad bad-at-savepoint
	run_job "${faster[@]}"
	all_accounted_for bad
	says log "skipped $(wc -l <wrong) bad"
	rm -r out checkpoints
	mv out-at-savepoint out
	exits 2 run_job "${faster[@]}"
	says log 'would repeat'
	run_job "${faster[@]}" -D stages.read.bad-records=new
	all_accounted_for bad-at-savepoint new
}

a_failed_job_goes_on_with_skip() {
	{ echo k && seq 5000 && echo a,b && echo 0; } >in.csv
	checkpointed_job 'path: in.csv, rate: 10000'
	exits 1 run_job -D checkpoint.interval=20ms
	run_job -D stages.read.on-error=skip -D stages.read.bad-records=bad
	rows_in out | sort -n | cmp - <(seq 0 5000)
	[ "$(kept bad)" = a,b ]
}

two_nodes_share_the_folder() {
	mixed 20000
	copy_job "path: in.csv, split-size: 20kb, $SKIP" out
	two_nodes
	weir run job.yaml --node a 2>log &
	weir run job.yaml --node b 2>log-b
	wait $!
	all_accounted_for bad
	[ "$(cat log log-b | mawk '/bad records on this node/ {sub(/.*skipped /, ""); n += $1} END {print n}')" = \
		"$(wc -l <wrong)" ]
}
