# shellcheck shell=bash
# The jobs whose checkpoints are in the folders beside this file, and their inputs. A checkpoint
# knows its inputs by their hashes, so changing anything here means running make.sh again.
# No input is over 64 KiB, since a restore would then compare modification times too.

# write_job NAME SETTINGS STAGE...
write_job() {
	echo "name: released-$1"
	echo "settings: {checkpoint.dir: checkpoints, state.dir: work, web.address: off, $2}"
	echo stages:
	printf -- '- {%s}\n' "${@:3}"
} >job.yaml

# sales FIRST LAST: rows of id, shop and amount.
sales() {
	echo id,shop,amount
	seq "$1" "$2" | mawk '{ printf "%d,s%d,%d.%02d\n", $1, $1 * 37 % 499, $1 * 13 % 900, $1 * 7 % 100 }'
}

# visits LAST
visits() {
	seq "$1" | mawk '{ printf "{\"n\":%d,\"page\":\"p%d\"}\n", $1, $1 * 11 % 307 }'
}

# A sum of two CSV files and a count of JSON lines, all read in splits. The second CSV file has
# semicolons, decimal commas and another order of columns.
totals_job() {
	sales 1 2000 >sales-1.csv
	sales 2001 4000 | mawk -F, '{ sub(/\./, ",", $3); print $3 ";" $2 ";" $1 }' >sales-2.csv
	visits 2400 >visits.jsonl
	write_job "$1" "$2" \
		'name: sales, op: read-file, path: "sales-*.csv", key: shop, value: amount, split-size: 8KiB, parallelism: 2' \
		'name: sum, op: sum, from: sales, parallelism: 2' \
		'name: sums, op: write-file, from: sum, path: sums' \
		'name: visits, op: read-file, path: visits.jsonl, key: page, split-size: 16KiB' \
		'name: count, op: count, from: visits, parallelism: 2' \
		'name: counts, op: write-file, from: count, path: counts'
}

memory_job() {
	totals_job memory 'checkpoint.mode: aligned'
}

rocksdb_job() {
	totals_job rocksdb 'checkpoint.mode: aligned, state.backend: rocksdb'
}

savepoint_job() {
	totals_job savepoint ''
}

finished_job() {
	totals_job finished ''
}

window_job() {
	sales 1 1000 >sales.csv
	write_job window 'checkpoint.mode: aligned' \
		'name: sales, op: read-file, path: sales.csv, key: shop, value: amount' \
		'name: sum, op: sum, from: sales, window: 24h, parallelism: 2' \
		'name: sums, op: write-file, from: sum, path: sums'
}

# Small frames and few of them, so that the queues before each throttle fill with little data.
in_flight_job() {
	sales 1 2000 >sales.csv
	write_job in-flight \
		'checkpoint.mode: unaligned, network.mtu: 576, buffers.exclusive: 2, buffers.floating: 2' \
		'name: read, op: read-file, path: sales.csv' \
		'name: slow, op: throttle, from: read, exchange: rebalance, parallelism: 2' \
		'name: copy, op: write-file, from: slow, path: rows' \
		'name: sales, op: read-file, path: sales.csv, key: shop, value: amount' \
		'name: later, op: throttle, from: sales' \
		'name: sum, op: sum, from: later, combine: true, parallelism: 2' \
		'name: sums, op: write-file, from: sum, path: sums'
}

# Copies in each format. The compressed file is kept with the checkpoint, as gzip's output varies.
drafts_job() {
	seq 600 | mawk 'BEGIN { print "id,note" } { printf "%d,\"a,\"\"%d\"\"\nb\"\n", $1, $1 }' >notes.csv
	visits 600 >visits.jsonl
	[ -e words.txt.gz ] || seq -f 'word %g' 600 | gzip -n >words.txt.gz
	write_job drafts 'checkpoint.mode: aligned' \
		'name: notes, op: read-file, path: notes.csv' \
		'name: csv, op: write-file, from: notes, path: csv' \
		'name: visits, op: read-file, path: visits.jsonl' \
		'name: jsonl, op: write-file, from: visits, path: jsonl' \
		'name: words, op: read-file, path: words.txt.gz' \
		'name: lines, op: write-file, from: words, path: lines'
}

generated_job() {
	write_job generated 'checkpoint.mode: aligned' \
		'name: make, op: generate, records: 20000, keys: 100, parallelism: 2' \
		'name: check, op: verify, from: make, exchange: hash, parallelism: 2' \
		'name: count, op: count, from: make, parallelism: 2' \
		'name: counts, op: write-file, from: count, path: counts'
}

# Each source has input that a new run would refuse, or read in another way. `marks` proves a decimal
# comma in one file only, and `unproven` has quotes that a new run would take for text.
input_rules_job() {
	mkdir -p marks nested/_late
	seq 600 | mawk 'BEGIN { print "k\tv" } { print ($1 % 2 ? "\"a\"" : "5\"") "\t1.234" }' >unproven.tsv
	seq 600 | mawk 'BEGIN { print "k,v" } { print "a,1.234" }' >marks/1.csv
	printf 'k;v\nb;2,5\n' >marks/2.csv
	sales 1 300 >nested/_early.csv
	sales 301 600 >nested/_late/1.csv
	sales 601 900 >nested/plain.csv
	write_job input-rules 'checkpoint.mode: aligned' \
		'name: unproven, op: read-file, path: unproven.tsv, key: k, value: v' \
		'name: marks, op: read-file, path: marks, key: k, value: v' \
		'name: sum, op: sum, from: [unproven, marks]' \
		'name: sums, op: write-file, from: sum, path: sums' \
		'name: nested, op: read-file, path: nested' \
		'name: rows, op: write-file, from: nested, path: rows' \
		'name: passed, op: read-file, path: marks/1.csv, decimal: comma' \
		'name: copy, op: write-file, from: passed, path: copy'
}
