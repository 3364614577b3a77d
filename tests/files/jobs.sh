# shellcheck shell=bash
# Files under real checkpoints, kills and nodes.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

a_copy_survives_kills() {
	sales 100000 >in.csv
	copy_job 'path: in.csv, rate: 200000, split-size: 300kb, parallelism: 2' out
	run_with_kills
	cmp <(tail -n +2 in.csv | LC_ALL=C sort) <(rows_in out)
	[ "$(head -qn1 out/part-* | uniq)" = id,shop,amount ]
	[ "$(find out -mindepth 1 ! -name 'part-*' -printf %P)" = _SUCCESS ]
}

sums_survive_kills_while_they_are_emitted() {
	sales 30000 >in.csv
	total_job sum 'path: in.csv, key: id, value: amount' out
	edit job.yaml 's/from: total/from: slow/'
	echo '- {name: slow, op: throttle, from: total, delay: 60us, parallelism: 3}' >>job.yaml
	run_with_kills
	cmp <(tail -n +2 in.csv | cut -d, -f1,3 | LC_ALL=C sort) <(rows_in out)
	[ "$(head -qn1 out/part-* | uniq)" = id,sum ]
}

a_savepoint_takes_new_tasks_and_a_new_folder_but_no_changed_input() {
	mkdir in
	file=in/$'caf\xe9'.csv
	sales 100000 >$file
	checkpointed_job 'path: in, rate: 20000, split-size: 100kb, parallelism: 3'
	echo "name: files-$$" >>job.yaml
	run_job -D checkpoint.interval=20ms &
	eventually compgen -G 'out/part-*'
	weir stop job.yaml --savepoint saved
	wait $!
	[ ! -e out/_SUCCESS ]
	edit job.yaml 's/rate: 20000, //' 's/parallelism: 3/parallelism: 2/' 's/"out"/new/'
	cp -p $file kept
	printf 7 | dd of=$file bs=1 seek=900000 conv=notrunc status=none
	exits 2 run_job --from saved
	says log 'caf.*csv has changed'
	cp -p kept $file
	run_job --from saved
	cmp <(tail -n +2 kept | LC_ALL=C sort) <(LC_ALL=C sort <(rows_in out) <(rows_in new))
}

# both FILES COMMAND...: runs the nodes a and b, each from its own folder, with that `files` option.
both() {
	"${@:2}" a/job.yaml --node a -D stages.read.files="$1" 2>log &
	"${@:2}" b/job.yaml --node b -D stages.read.files="$1"
	wait $!
}

nodes_share_files_or_read_their_own() {
	total_job count 'path: in' "$PWD/out"
	two_nodes
	mkdir -p {a,b}/in
	cp job.yaml a
	cp job.yaml b
	echo x | tee {a,b}/in/1
	echo y >b/in/2
	both shared exits 2 weir run
	says log 'different input: 2'
	both local weir run
	[ "$(rows_in out | xargs)" = 'x,2 y,1' ]
	rm -r out
	echo y >a/in/2
	both shared weir run
	[ "$(rows_in out | xargs)" = 'x,1 y,1' ]
}
