# shellcheck shell=bash
# Two nodes of one host, which exchange through shared memory.
# shellcheck source=tests/e2e/functions.sh
source "$SOURCE/tests/e2e/functions.sh"

start_near() {
	weir run job.yaml --node "$@" --summary summary.json 2>>"$1.log" &
	node_pid[$1]=$!
}

regions_of() {
	awk '/weir-link/ { print $1 }' "/proc/${node_pid[$1]}/maps"
}

has_regions() {
	[ "$(regions_of "$1" | wc -l)" = "$2" ]
}

endless=('name: make, op: generate, nodes: [n0], rate: 200000' 'name: check, op: verify, nodes: [n1], from: make')

is_used_unless_a_node_turns_it_off() {
	local_job 2 "${endless[@]}"
	for expected in true:2 false:0; do
		start_near n0 "${checkpointed[@]}" --fresh
		start_near n1 "${checkpointed[@]}" --fresh -D "network.shared-memory=${expected%:*}"
		eventually log_has_passed .checkpoint.id 1
		has_regions n0 "${expected#*:}"
		weir stop job.yaml
		nodes_exit 0
		rm -r checkpoints
	done
}

# KILLS and SEED in the environment change the trial.
kills_leave_the_output_exact_and_no_region_behind() {
	local kills=${KILLS:-8} options=("${checkpointed[@]}" -D checkpoint.aligned-timeout=5ms)
	RANDOM=${SEED:-1}
	make_sales $((kills * 15000))
	local_job 2 "${sales_stages[@]}"
	start_near n0 "${options[@]}"
	start_near n1 "${options[@]}"
	eventually has_committed
	for _ in $(seq "$kills"); do
		local victim=$((RANDOM % 2)) epoch
		sleep "$((RANDOM % 150))e-3"
		kill_node n$victim
		epoch=$(logged .epoch)
		start_near n$victim "${options[@]}"
		eventually log_has_passed .epoch "$epoch"
		has_regions n$((1 - victim)) 2
	done
	for name in n0 n1; do kill_node $name; done
	for name in n0 n1; do start_near $name "${options[@]}" "${full_speed[@]}"; done
	nodes_exit 0
	sales_are_exact
}

garbage_fails_the_link_with_a_message() {
	local_job 2 "${endless[@]}"
	start_near n0
	start_near n1
	eventually has_regions n1 2
	for region in $(regions_of n1); do
		dd if=/dev/urandom of="/proc/${node_pid[n1]}/map_files/$region" bs=64K count=1 conv=notrunc status=none || true
	done
	nodes_exit 1
	says n0.log 'shares with node n. has been overwritten'
}

another_user_neither_opens_it_nor_gets_one() {
	local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	local_job 2 "${endless[@]}"
	start_near n0
	start_near n1
	eventually has_regions n1 2
	exits_saying 1 'Permission denied' "${nobody[@]}" head -c 1 "/proc/${node_pid[n1]}/map_files/$(regions_of n1 | head -n 1)"
	for name in n0 n1; do kill_node $name; done

	chmod a+rx .
	cp "$(command -v weir)" .
	start_near n0
	"${nobody[@]}" ./weir run job.yaml --node n1 2>n1.log &
	node_pid[n1]=$!
	eventually weir diagnose job.yaml
	has_regions n0 0
	has_regions n1 0
}
