# shellcheck shell=bash
# What the tests of whole jobs share: job files, and a sales job whose whole output can be checked.
# shellcheck disable=SC2034 # the tests use these variables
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

verified_pair() {
	local_job "$1" "name: make, op: generate, nodes: [n0], ${2:-records: 1000}" \
		'name: check, op: verify, nodes: [n1], from: make'
}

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

start_sales() {
	make_sales 200000
	local_job "$1" "${sales_stages[@]}"
	weir run job.yaml "${checkpointed[@]}" "${@:2}" 2>log &
	eventually has_committed
}
