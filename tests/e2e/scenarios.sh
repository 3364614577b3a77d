# shellcheck shell=bash
# Whole jobs as users run them. Each function is one test of scenarios_test.c.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

# local_job NODES STAGE...: NODES is none, memif, or the number of nodes on loopback.
local_job() {
	echo "name: local-$$" >job.yaml
	case $1 in
	none) ;;
	memif) echo 'nodes: [{name: n0, device: memif}, {name: n1, device: memif}]' >>job.yaml ;;
	*)
		echo nodes: >>job.yaml
		for i in $(seq 0 $(($1 - 1))); do
			echo "- {name: n$i, address: '127.0.9.$((i + 1)):$((20000 + $$ % 10000))'}"
		done >>job.yaml
		;;
	esac
	stages "${@:2}"
}

summary() {
	jq -e "$1" summary.json >/dev/null || { cat summary.json >&2 && false; }
}

sums_by_shop() {
	mawk -F, 'FNR > 1 { sub(/\./, "", $3); cents[$2] += $3 }
		END { for (shop in cents) printf "%s,%d.%02d\n", shop, cents[shop] / 100, cents[shop] % 100 }' "$@" |
		LC_ALL=C sort
}

the_demo_reports_rate_and_buffers() {
	weir run "$SOURCE/conf/demo.yaml" -D stages.make.records=4000 -D stages.make.rate=8000 \
		-D "name=demo-$$" 2>log
	says log 'finished: 4,000 records in'
	says log 'check: 8 input channels, exclusive'
}

every_exchange_carries_every_size() {
	for size in 16 1430 8935 70000 16mb; do
		local records=3000
		[ $size != 16mb ] || records=3
		local_job memif "name: make, op: generate, records: $records, record-size: $size" \
			'name: spread, op: throttle, from: make, exchange: rebalance, parallelism: 3' \
			'name: next, op: throttle, from: spread, exchange: forward, parallelism: 3' \
			'name: all, op: verify, from: next, exchange: broadcast' \
			'name: both, op: verify, from: [make, next], exchange: hash, parallelism: 5'
		run_job --summary summary.json -D nodes.n0.workers=2 -D nodes.n1.workers=2
		summary "[.stages[].records_in] == [0, 1, 1, 4, 2 | . * $records]"
	done
}

empty_records_pass_between_nodes() {
	printf '\n\nx\n\n' >in.txt
	local_job memif 'name: read, op: read-file, path: in.txt, nodes: [n0]' \
		'name: write, op: write-file, from: read, path: "-", nodes: [n1]'
	run_job | cmp - in.txt
}

# same_everywhere STAGE...: the job's rows in out/ are those of the file "wanted", in one process as
# an ordinary user, over memif, and between three hosts that lose 1% of their frames.
same_everywhere() {
	check() { rows_in out | cmp - wanted && test -e out/_SUCCESS && rm -r out; }
	local_job none "$@"
	chmod a+w .
	as_nobody weir run job.yaml
	check
	local_job memif "$@"
	run_job
	check
	cluster af_packet 3
	stages "$@"
	lose 10
	for combine in auto false; do
		run_nodes -D stages.total.combine=$combine
		check
	done
}

flights_add_up_everywhere() {
	cp "${DATA:?}/flights-airport.csv" flights.csv
	mawk -F, 'NR > 1 { sum[$1] += $3 } END { for (key in sum) print key "," sum[key] }' flights.csv |
		LC_ALL=C sort >wanted
	same_everywhere 'name: read, op: read-file, path: flights.csv, key: origin, value: count' \
		'name: total, op: sum, from: read, parallelism: 6' \
		'name: write, op: write-file, from: total, path: out'
}

# ROWS=45000000 makes it a gigabyte.
a_large_file_is_counted_through_loss() {
	sales "${ROWS:-400000}" >in.csv
	mawk -F, 'NR > 1 { n[$2]++ } END { for (key in n) print key "," n[key] }' in.csv |
		LC_ALL=C sort >wanted
	same_everywhere 'name: read, op: read-file, path: in.csv, key: shop' \
		'name: total, op: count, from: read' 'name: write, op: write-file, from: total, path: out'
	summary '.network.frames_resent > 0'
}

eight_nodes_shuffle_through_heavy_loss() {
	cluster "$1" 8
	stages 'name: make, op: generate, records: 200000' 'name: check, op: verify, from: make, exchange: hash'
	lose 200
	weir keygen key 2>/dev/null
	run_nodes -D security.key-file=key
	summary '.stages[1].records_in == 200000 and .network.frames_resent > 0'
}

a_narrow_path_is_named() {
	cluster af_packet 2
	stages 'name: make, op: generate, records: 1000' 'name: check, op: verify, from: make, exchange: hash'
	on switch nft 'add table bridge narrow; add chain bridge narrow forward { type filter hook forward priority 0; }'
	on switch nft add rule bridge narrow forward ip length gt 1300 drop
	start_nodes
	nodes_exit 1
	says n0.log 'MTU problem.* above 1300 bytes'
	says n1.log 'MTU problem'
	start_on n1 weir ping job.yaml --node n1 >/dev/null
	exits 1 on n0 weir ping job.yaml --node n0 >pairs
	says pairs '^n0 -> n1: reachable, .* largest packet 1300 bytes: MTU problem'
}

ping_checks_every_pair() {
	local_job 3 'name: ignored, op: generate'
	weir ping job.yaml --json |
		jq -se 'length == 6 and all(.reachable and .largest_packet == 1500 and .round_trip_us > 0)'
	exits 1 weir ping job.yaml --node n1 --wait 100ms >pairs
	says pairs '^n1 -> n2: unreachable: no answer from 127.0.9.3'
}

verified_pair() {
	local_job "$1" "name: make, op: generate, nodes: [n0], ${2:-records: 1000}" \
		'name: check, op: verify, nodes: [n1], from: make'
}

a_dead_peer_fails_the_job() {
	for nodes in memif 2; do
		verified_pair $nodes 'rate: 1000'
		weir run job.yaml --node n1 -D network.failure-timeout=500ms &
		local victim=$!
		weir run job.yaml --node n0 -D network.failure-timeout=500ms --summary summary.json 2>log &
		eventually weir checkpoints job.yaml
		kill -9 $victim
		exits 1 wait $!
		says log 'node n1 is dead'
		summary '.status == "failed"'
	done
}

a_different_job_is_refused_on_both_sides() {
	for nodes in memif 2; do
		verified_pair $nodes
		weir run job.yaml --node n1 -D stages.make.records=999 2>second &
		exits 2 weir run job.yaml --node n0 2>first
		exits 2 wait $!
		says first "different job files: the job's stages differ"
		says second "different job files: the job's stages differ"
	done
}

a_node_without_its_input_tells_the_others() {
	local job=('name: read, op: read-file, path: in.txt, nodes: [n1]' 'name: drop, op: discard, from: read')
	local_job 3 "${job[@]}"
	exits 2 weir run job.yaml --summary summary.json 2>log
	for node in n0 n1 n2; do says log "\[$node\].*cannot read .*in.txt"; done
	summary '.status == "failed" and (.error | test("in.txt.*on node n1"))'
	local_job none 'name: read, op: read-file, path: in.txt' "${job[1]}"
	exits 2 weir run job.yaml --summary summary.json
	summary '.status == "failed"'
}

a_node_without_its_input_does_not_end_a_recovery() {
	seq 100000 >in.txt
	local_job 2 'name: read, op: read-file, path: in.txt, nodes: [n1], rate: 100' 'name: drop, op: discard, from: read'
	weir run job.yaml --node n1 "${checkpointed[@]}" &
	local victim=$!
	weir run job.yaml --node n0 "${checkpointed[@]}" 2>log &
	eventually weir savepoint job.yaml saved
	kill -9 $victim
	rm in.txt
	exits 2 weir run job.yaml --node n1 "${checkpointed[@]}"
	weir stop job.yaml
	wait $!
}

closed_descriptors_are_not_reused() {
	seq 10 >in.txt
	local_job none 'name: read, op: read-file, path: in.txt' 'name: write, op: write-file, from: read, path: "-"'
	exits 1 weir run job.yaml --summary summary.json 2>log >&-
	says log 'cannot write to stdout: Bad file descriptor'
	weir run job.yaml --summary summary.json 2>&- | cmp - in.txt
	summary '.status == "finished"'
}

the_later_of_two_runs_adds_nothing_to_a_folder() {
	seq 10 >in.txt
	local_job none 'name: read, op: read-file, path: "-", format: lines' 'name: write, op: write-file, from: read, path: out'
	{ echo late && eventually test -e out/_SUCCESS; } | weir run job.yaml 2>log &
	eventually test -d out
	eventually weir checkpoints job.yaml
	weir run job.yaml <in.txt
	exits 2 wait $!
	says log 'results of another run'
	cat out/part-* | cmp - in.txt
}

a_wrong_key_is_named_on_both_sides() {
	verified_pair 2
	weir keygen one.key 2>/dev/null
	weir keygen other.key 2>/dev/null
	weir run job.yaml --node n1 -D security.key-file=other.key -D network.connect-timeout=1s 2>second &
	local stranger=$!
	weir run job.yaml --node n0 -D security.key-file=one.key 2>first &
	exits 1 wait $stranger
	says first 'refused node n1: its key is not the same'
	says second 'refused node n0: its key is not the same'
	weir run job.yaml --node n1 -D security.key-file=one.key
	wait $!
}

a_full_disk_on_one_node_ends_them_all() {
	sales 100000 >in.csv
	mkdir out
	local_job 3 'name: read, op: read-file, path: in.csv' 'name: write, op: write-file, from: read, path: out, nodes: [n2]'
	# shellcheck disable=SC2016
	exits 1 unshare --mount sh -c 'mount -t tmpfs -o size=64k none out && weir run job.yaml; status=$?
		ls -A out >left; exit $status' 2>log
	for node in n0 n1 n2; do says log "\[$node\].*No space left on device.*on node n2"; done
	test ! -s left
}

mpirun_starts_a_node_for_each_rank() {
	verified_pair 2
	mpirun --allow-run-as-root --oversubscribe --bind-to none --mca oob_tcp_if_include lo -n 2 \
		weir run job.yaml --summary summary.json
	summary '.stages[1].records_in == 1000'
}

a_stop_without_checkpoints_leaves_nothing() {
	sales 10000 >in.csv
	local_job 2 'name: read, op: read-file, path: in.csv, rate: 100' 'name: write, op: write-file, from: read, path: out'
	weir run job.yaml 2>log &
	eventually weir checkpoints job.yaml
	exits 1 weir savepoint job.yaml saved 2>why
	says why 'needs a job that runs with checkpoint.dir'
	kill $!
	exits 1 wait $!
	test -z "$(ls -A out)"
}

a_stop_does_not_break_off_the_last_commit() {
	seq 2000 >in.txt
	local_job 2 'name: read, op: read-file, path: in.txt' 'name: total, op: count, from: read' \
		'name: write, op: write-file, from: total, path: out'
	weir run job.yaml --node n0 &
	local first=$!
	weir run job.yaml --node n1 &
	until compgen -G 'out/part-*' >/dev/null; do kill -0 $! || compgen -G 'out/part-*'; done
	kill $! || true
	wait $first
	test -e out/_SUCCESS
	test "$(rows_in out | wc -l)" = 2000
}

check_shows_the_plan() {
	verified_pair memif
	weir check job.yaml >plan
	says plan 'worker 0: check x1; 1 channels in'
	weir check job.yaml --json | jq -e '.settings["buffers.exclusive"] == 2 and .nodes[1].memory_bytes < 256 * 1024 * 1024'
	exits 2 weir check job.yaml -D buffers.memory=1mb 2>why
	says why 'buffers.memory is [0-9]+ bytes short'
}

the_benchmark_runs_on_each_device() {
	for device in memif kernel; do
		weir bench exchange --device $device --seconds 0.1 --channels 3 --record-size 1kb --json |
			jq -e '.records_per_second > 0 and .payload_gbps > 0 and .channels == 3'
	done
}

# ---- Checkpoints ----

# A copy held back by a throttle, and sums in keyed state.
sales_stages=('name: read, op: read-file, path: "in-*.csv"'
	'name: slow, op: throttle, from: read, exchange: rebalance, delay: 100us'
	'name: copy, op: write-file, from: slow, path: rows'
	'name: shops, op: read-file, path: "in-*.csv", key: shop, value: amount'
	'name: later, op: throttle, from: shops, delay: 100us'
	'name: total, op: sum, from: later'
	'name: write, op: write-file, from: total, path: sums')
checkpointed=(-D checkpoint.dir=checkpoints -D checkpoint.interval=20ms)
full_speed=(-D stages.slow.delay=0s -D stages.later.delay=0s)

make_sales() {
	# shellcheck disable=SC2016
	sales "$1" | tail -n +2 | split -n r/4 --filter='{ echo id,shop,amount; cat; } >$FILE.csv' - in-
}

sales_are_exact() {
	rows_in rows | cmp - <(tail -qn +2 in-*.csv | LC_ALL=C sort)
	rows_in sums | cmp - <(sums_by_shop in-*.csv)
	test -e rows/_SUCCESS -a -e sums/_SUCCESS
	test -z "$(find rows sums -name '.*')"
}

has_committed() {
	weir checkpoints job.yaml --json "$@" |
		jq -e 'any(.checkpoints[]; .status == "COMPLETED" and .id > 2)' && compgen -G 'rows/part-*'
}

# random_kills MODE: KILLS and SEED in the environment change the trial.
random_kills() {
	local kills=${KILLS:-8} options=("${checkpointed[@]}" -D "checkpoint.mode=$1" -D checkpoint.aligned-timeout=5ms)
	RANDOM=${SEED:-1}
	make_sales $((kills * 15000))
	cluster "${DEVICE:-kernel}" 3
	stages "${sales_stages[@]}"
	lose 10
	start_nodes "${options[@]}"
	eventually has_committed
	for _ in $(seq "$kills"); do
		local name=n$((RANDOM % 3))
		sleep "$((RANDOM % 250))e-3"
		kill_node "$name"
		local epoch
		epoch=$(logged .epoch)
		start_node "$name" "${options[@]}"
		# The next kill comes once the nodes have met again, or at any time before.
		[ $((RANDOM % 3)) = 0 ] || eventually log_has_passed .epoch "$epoch"
	done
	for name in $(node_names); do kill_node "$name"; done
	echo "$(cat rows/part-* | wc -l) rows in $(find rows -name 'part-*' | wc -l) parts before the last start"
	run_nodes "${options[@]}" "${full_speed[@]}"
	sales_are_exact
	summary ".restarts >= $kills / 3"
	jq -c '{restarts, resent: .network.frames_resent}' summary.json
	run_nodes "${options[@]}" "${full_speed[@]}"
	says n0.log 'already finished'
	sales_are_exact
}

start_sales() {
	make_sales 200000
	local_job "$1" "${sales_stages[@]}"
	weir run job.yaml "${checkpointed[@]}" "${@:2}" 2>log &
	eventually has_committed
}

a_savepoint_moves_to_more_nodes_and_tasks() {
	start_sales 2
	weir savepoint job.yaml early
	exits 1 weir savepoint job.yaml early 2>why
	says why 'already holds a savepoint'
	sleep 0.1
	weir stop job.yaml --savepoint saved
	wait $!
	test ! -e rows/_SUCCESS -a -z "$(compgen -G 'sums/*')"
	local_job 3 "${sales_stages[@]}"
	local options=("${checkpointed[@]}" "${full_speed[@]}" -D stages.total.parallelism=7)
	exits 2 run_job "${options[@]}" --from early
	rm -r checkpoints
	run_job "${options[@]}" --from saved
	says log 'records in all, having gone on from checkpoint'
	sales_are_exact
	run_job "${options[@]}" --from saved
	says log 'already finished'
}

a_savepoint_that_a_failure_overtakes_says_so() {
	local_job 2 'name: make, op: generate' 'name: stall, op: throttle, from: make, delay: 1h' \
		'name: drop, op: discard, from: stall'
	local options=(-D checkpoint.dir=checkpoints -D network.failure-timeout=300ms)
	weir run job.yaml --node n1 "${options[@]}" &
	local victim=$!
	weir run job.yaml --node n0 "${options[@]}" &
	eventually weir checkpoints job.yaml
	(eventually sh -c 'weir checkpoints job.yaml | grep IN_PROGRESS' && kill -9 $victim) &
	exits 1 weir savepoint job.yaml saved 2>why
	says why 'waiting for a node'
	weir stop job.yaml
}

# start_held_up DELAY [OPTION]...: a running job whose aligned checkpoints wait for slow records.
start_held_up() {
	local_job none 'name: make, op: generate, record-size: 4000' "name: stall, op: throttle, from: make, delay: $1" \
		'name: drop, op: discard, from: stall'
	weir run job.yaml -D checkpoint.dir=checkpoints -D checkpoint.mode=aligned "${@:2}" &
	eventually weir diagnose job.yaml
}

a_stop_whose_checkpoint_fails_says_so() {
	start_held_up 1h -D checkpoint.timeout=100ms -D checkpoint.tolerable-failures=0
	exits 1 weir stop job.yaml 2>why
	says why 'checkpoint 1 failed'
	exits 1 wait $!
}

a_savepoint_behind_a_stop_says_so() {
	start_held_up 700ms
	weir stop job.yaml --savepoint first &
	eventually sh -c 'weir checkpoints job.yaml | grep IN_PROGRESS'
	exits 1 weir savepoint job.yaml second 2>why
	says why 'ended before the savepoint'
	wait $!
}

a_second_signal_reaches_local_nodes() {
	local_job 2 'name: make, op: generate' 'name: stall, op: throttle, from: make, delay: 1h' \
		'name: drop, op: discard, from: stall'
	weir run job.yaml -D checkpoint.dir=checkpoints -D checkpoint.mode=aligned 2>log &
	eventually weir diagnose job.yaml
	kill $!
	eventually sh -c 'weir checkpoints job.yaml | grep IN_PROGRESS'
	sleep 1
	kill $!
	exits 1 wait $!
	says log 'stopped without a last checkpoint'
}

a_killed_local_node_is_no_stop() {
	verified_pair 2 'rate: 1000'
	weir run job.yaml "${checkpointed[@]}" --summary summary.json &
	eventually weir diagnose job.yaml
	kill -9 "$(cut -d' ' -f2 /proc/$!/task/$!/children)"
	exits 1 wait $!
	summary '.status == "failed" and (.error | test("node n1 has failed"))'
}

a_paused_node_is_fenced() {
	make_sales 60000
	cluster kernel 2
	stages "${sales_stages[@]}"
	local options=("${checkpointed[@]}" -D network.failure-timeout=300ms)
	start_nodes "${options[@]}"
	eventually has_committed
	for name in n1 n0; do
		kill -STOP "${node_pid[$name]:?}"
		sleep 0.5
		kill -CONT "${node_pid[$name]}"
		sleep 0.3
	done
	nodes_exit 0
	summary '.restarts >= 2'
	sales_are_exact
}

a_second_start_takes_over_from_a_paused_one() {
	start_sales none
	local first=$!
	kill -STOP $first
	weir run job.yaml "${checkpointed[@]}" "${full_speed[@]}"
	kill -CONT $first
	exits 1 wait $first
	rows_in rows | cmp - <(tail -qn +2 in-*.csv | LC_ALL=C sort)
	rows_in sums | cmp - <(sums_by_shop in-*.csv)
}

what_has_changed_is_refused_by_name() {
	start_sales none -D checkpoint.mode=unaligned
	kill $!
	wait $!
	says log 'stopped at checkpoint'
	refused() { exits 2 weir run job.yaml "${checkpointed[@]}" "${@:2}" 2>why && says why "$1"; }
	refused 'stage shops: its option key has changed' -D stages.shops.key=id
	refused 'records in flight' -D stages.total.parallelism=2
	refused 'rows' --fresh
	cp -p in-aa.csv in-zz.csv
	refused 'in-zz.csv was added'
	mv in-zz.csv kept
	echo 1,shop-1,1.00 >>in-aa.csv
	refused 'in-aa.csv has changed'
	rm in-aa.csv
	refused 'in-aa.csv is missing'
	mv kept in-aa.csv
	run_job "${checkpointed[@]}" "${full_speed[@]}"
	sales_are_exact
}

damaged_checkpoints_are_named_and_never_loaded() {
	start_sales none -D checkpoint.retained=3
	weir stop job.yaml
	wait $!
	cp -a checkpoints sound
	local record data
	record=$(find checkpoints -path '*/log/*' | sort | tail -1)
	data=${record%/log/*}/$(tail -n +2 "$record" | jq -r 'first(.checkpoint | .. | .file? // empty)')
	[ "$(find checkpoints -path '*/log/*' | wc -l)" -le 3 ]
	damaged() {
		exits "$1" weir run job.yaml "${checkpointed[@]}" 2>why
		says why "$2"
		rm -r checkpoints
		cp -a sound checkpoints
	}
	for file in "$record" "$data"; do
		truncate -s -1 "$file"
		damaged 1 "$file.*truncated"
		printf '\377' | dd of="$file" bs=1 seek=100 conv=notrunc status=none
		damaged 1 "$file.*altered"
	done
	rm "$data"
	damaged 1 "$data: No such file"
	rm "$record"
	damaged 2 rows
	rm -r checkpoints/*
	damaged 2 rows
	weir checkpoints job.yaml "${checkpointed[@]}" >shown
	says shown 'COMPLETED +stop'
	says shown 'total\[0\] on local, last from later\[0\]'
	run_job "${checkpointed[@]}" "${full_speed[@]}"
	sales_are_exact
}

# Inside a mount namespace.
a_full_disk_fails_only_the_checkpoints() {
	mkdir checkpoints
	mount -t tmpfs -o size=4m none checkpoints
	start_sales none -D checkpoint.tolerable-failures=1000
	cat /dev/zero >checkpoints/filler 2>/dev/null || true
	until grep -q 'checkpoint [0-9]* failed: .*node local.*No space left' log; do
		cat /dev/zero >>checkpoints/filler 2>/dev/null || true
		kill -0 $!
	done
	weir checkpoints job.yaml --json | jq -e 'any(.checkpoints[]; .status == "FAILED")'
	kill -9 $!
	rm checkpoints/filler
	run_job "${checkpointed[@]}" "${full_speed[@]}"
	sales_are_exact
}

nodes_must_share_the_checkpoint_folder() {
	verified_pair 2
	weir run job.yaml --node n1 -D checkpoint.dir=there 2>second &
	exits 2 weir run job.yaml --node n0 -D checkpoint.dir=here 2>first
	exits 2 wait $!
	says first 'must be a folder that every node sees'
}

wireshark_reads_the_wire() {
	cluster kernel 2
	stages 'name: make, op: generate, records: 50, nodes: [n0]' 'name: check, op: verify, from: make, nodes: [n1]'
	weir keygen key 2>/dev/null
	capture() {
		start_on switch dumpcap -i to-n0 -w - >capture.pcap 2>dumpcap.log
		local capturer=$!
		eventually grep File: dumpcap.log
		run_nodes "$@"
		sleep 0.4
		kill $capturer
		wait $capturer
		tshark -X "lua_script:$SOURCE/conf/weir.lua" -r capture.pcap -Y udp -T ek 2>tshark.log |
			jq -s 'map(.layers // empty)' >packets.json
		jq -e 'length > 0 and all(has("weir") and (has("_ws_lua_error") or has("_ws_malformed") | not))' packets.json
	}
	field() { jq -c "[.. | .weir_weir_$1? // empty] | flatten | unique" packets.json; }
	capture
	[ "$(field data_record_size)" = '["100"]' ]
	[ "$(field note)" = '["1","2","3","4","5","6"]' ] || [ "$(field note)" = '["1","3","4","5","6"]' ]
	[ "$(field status_barrier)" = '["0","1"]' ]
	[ "$(field close_reason)" = '["0"]' ]
	capture -D security.key-file=key
	[ "$(field data_record_size)$(field note)" = '[][]' ]
	[ "$(field encrypted)" != '[]' ]
}
