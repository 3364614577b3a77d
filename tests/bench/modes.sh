# shellcheck shell=bash
# The modes of `weir bench`: exchange, latency, raw and streams.

incast_and_all_to_all_send_and_receive_where_they_say() {
	weir bench exchange --nodes 3 --pattern incast --seconds 0.01 --warm-up 0 --json >r.json
	holds r.json '[.nodes[] | [.sent_per_second > 0, .received_per_second > 0]] ==
		[[false, true], [true, false], [true, false]] and .cycles_per_frame > 0'
	holds r.json '[.rig[].node] == ["a", "b", "c"] and all(.rig[].workers[]; .cpu >= 0) and
		any(.caveats[]; contains("no DMA effect"))'
	weir bench exchange --pattern all-to-all --seconds 0.01 --warm-up 0 --json >r.json
	holds r.json 'all(.nodes[]; .sent_per_second > 0 and .received_per_second > 0)'
}

runs_without_a_job_file_do_not_meet() {
	for device in memif kernel; do
		run=(weir bench exchange --device "$device" -D worker.idle=sleep --warm-up 0)
		"${run[@]}" --seconds 20 -v >/dev/null 2>$device.log &
		first=$!
		eventually grep -q EAL $device.log
		sleep 0.3
		"${run[@]}" --seconds 0.01 --json >r.json
		holds r.json '.records_per_second > 0'
		kill $first
		exits 1 wait $first
	done
}

# A node that freezes for 0.4 s of 1.5 s holds up a quarter of the probes, not one.
latency_counts_a_stall_against_every_probe_that_it_held_up() {
	two_nodes 'device: memif' 'device: memif'
	options=(job.yaml --load idle --rate 2000 --warm-up 0 --seconds 1.5 --json)
	weir bench latency "${options[@]}" --node b -v 2>b.log &
	second=$!
	weir bench latency "${options[@]}" --node a >r.json &
	first=$!
	eventually grep -q connected b.log
	sleep 0.3
	kill -STOP $second
	sleep 0.4
	kill -CONT $second
	wait $first
	wait $second
	holds r.json '.samples == 3000 and .p90_us > 100000 and .p999_us <= .max_us and
		([.levels[0].histogram[][1]] | add) == 3000'
}

latency_under_load_runs_at_that_share_of_the_full_load() {
	weir bench latency --load 0,25%,alone --seconds 0.05 --warm-up 0 --json >r.json
	holds r.json '(.levels[1].records_per_second / .full_records_per_second - 0.25 | fabs) < 1e-6'
	holds r.json '.levels[1] | (.samples - .records_per_second * 0.05 | fabs) < 2'
	holds r.json '.levels[2] | .alone and .samples > 0 and .samples <= 1000'
}

an_interrupted_run_keeps_its_results() {
	for mode in exchange latency raw; do
		weir bench $mode --seconds 60 --warm-up 0 --json -v >$mode.json 2>$mode.log &
		running=$!
		eventually grep -q connected $mode.log
		sleep 0.7
		kill -TERM $running
		exits 1 wait $running
		holds $mode.json '.partial and (.records_per_second // .samples // .frames_received) > 0'
	done
}

mistakes_are_named() {
	exits_saying 2 'an MTU of 9000' weir bench raw --device kernel --frame-size 9018
	exits_saying 2 'no link speed' weir bench raw --device net_null --rate 50%
	exits_saying 2 'need a far end' weir bench raw --device net_null --search
	exits_saying 2 'did you mean' weir bench rfc2544 --tests latncy
	exits_saying 2 'cannot write the report' weir bench rfc2544 --out absent/r.html
	exits_saying 2 'two nodes' weir bench streams --device net_null
	exits_saying 2 'only for jobs' weir bench streams -D checkpoint.dir=here
	exits_saying 2 '--load' weir bench latency --load 10%,150%
	exits_saying 2 'no NUMA node 63' weir bench exchange -D placement.rx-pool=63 --dry-run
}

raw_accounts_for_every_frame_on_several_queues() {
	weir bench raw --workers 2 --flows 9 --both-ways --frame-size imix --rate 50k --seconds 0.1 \
		--interval 0.05 --json >lines.json
	jq -s . lines.json >r.json
	holds r.json 'length == 3 and .[0].frames_sent + .[1].frames_sent == .[2].frames_sent'
	holds r.json '.[2] | .frames_sent > 0 and .frames_received == .frames_sent and .frames_lost == 0 and
		.far_received.frames == .frames_sent and (.rig | length) == 2'
	exits 1 weir bench raw --device net_null --seconds 0.01 --require 900Mpps --json >r.json
	holds r.json '.frames_lost == null and .required.met == false and .limited_by == "generator" and
		(.wire_gbps / .frames_per_second * 1e9 - 84 * 8 | fabs) < 1e-6 and
		(.payload_gbps / .frame_gbps - 18 / 64 | fabs) < 1e-6'
}

raw_fails_if_the_link_goes_down() {
	two_nodes 'device: memif' 'device: memif'
	weir bench raw job.yaml --node b -v 2>b.log &
	second=$!
	weir bench raw job.yaml --node a --far-end none --rate 1k --seconds 0.8 >a.log 2>&1 &
	first=$!
	eventually grep -q connected b.log
	sleep 0.1
	kill $second
	exits 1 wait $first
	says a.log 'the link went down'
}

raw_reports_exactly_what_the_switch_dropped_each_way() {
	packet_lan
	drop_every 50 10.0.0.1
	drop_every 70 10.0.0.2
	exits 1 raw_between --frame-size 200 --rate 5k --seconds 0.2 --both-ways --require 1k
	holds result.json "[.lost_at[].network] == $(dropped) and
		.frames_lost == ($(dropped) | add) and .frames_lost > 0"
}

raw_finds_a_bottleneck() {
	# 4 Mb/s of 504 bytes less the FCS is 1000 frames a second.
	# The first trial has no limit, so it overflows the queue however little CPU it gets.
	packet_lan
	on switch tc qdisc add dev to-b root tbf rate 4mbit burst 1600 limit 8000
	raw_between --frame-size 504 --search --seconds 0.2 --settle 0.05
	holds result.json '.search.found and .frames_lost == 0 and .frames_per_second < 1050 and
		(.search.trials[0].passed | not) and .limited_by == "network"'
}

# A sender that is faster than the network is not what limits the rate.
raw_on_kernel_counts_packets_and_blames_the_network() {
	kernel_lan
	on switch tc qdisc add dev to-b root tbf rate 1mbit burst 1600 limit 3000
	raw_between --seconds 0.05 --settle 0.05
	packets=$(on a ip -s -j link show eth0 | jq '.[0].stats64.tx.packets')
	holds result.json "$packets - .frames_sent | . >= 0 and . < 500"
	holds result.json '.limited_by == "network"'
}

raw_times_frames_with_and_without_a_common_clock() {
	two_nodes 'device: memif' 'device: memif'
	raw_between --rate 1k --seconds 0.1
	holds result.json '.latency_method == "common-clock" and .timestamps == "software" and
		.round_trip.samples > 0 and .jitter_us > 0 and .latency_mean_us < .round_trip_us'
	unshare --time --monotonic 1001 --fork weir bench raw job.yaml --node b &
	weir bench raw job.yaml --node a --rate 1k --seconds 0.1 --json >r.json
	wait $!
	holds r.json '.latency_method == "less-idle-return" and .latency_us >= .round_trip.p50_us / 2 and
		.latency_us < .round_trip.p50_us'
}

every_mode_shows_intervals() {
	for mode in exchange 'latency --load idle' streams; do
		# shellcheck disable=SC2086
		weir bench $mode --seconds 0.3 --warm-up 0 --interval 0.1 --json | jq -s . >r.json
		holds r.json '(.[:-1] | length > 0 and all(.elapsed > 0) and
			any((.records_per_second // .samples // .messages_per_second) > 0)) and (.[-1].partial | not)'
	done
}

# The shaper passes 1,000 of these frames a second, and holds 16 in its queue and 3 in its bucket.
rfc2544_finds_a_shaper_and_reports_it() {
	kernel_lan
	on switch tc qdisc add dev to-b root tbf rate 4mbit burst 1600 limit 8000
	at b weir bench rfc2544 job.yaml --node b &
	echo earlier >rfc2544.html
	on a weir bench rfc2544 job.yaml --node a --frame-size 504 --seconds 0.1 --settle 0.02 --rest 0.01 \
		--burst-repeats 1 --dut '<b>a & b' --json >r.json
	wait $!
	holds r.json '.sizes[0] | .frames_per_second < 1100 and .limited_by == "network" and .latency_us > 0'
	holds r.json '.sizes[0].back_to_back | .frames >= 16 and .buffer_frames <= 20 and (.at_least | not)'
	holds r.json '.sizes[0].loss_curve | [.[0].load, .[-2].loss, .[-1].loss] == [1, 0, 0]'
	holds r.json '.report == "rfc2544-2.html" and any(.method[]; .used == "0.1 s" and (.conforms | not))'
	says rfc2544.html earlier
	says rfc2544-2.html '&#60;b&#62;a &#38; b'
	has_count 8 '<svg' rfc2544-2.html
}

raw_agrees_with_testpmd_as_a_mirror() {
	packet_lan
	mkfifo keys
	cpu=$(ps -o psr= $$ | xargs)
	at b dpdk-testpmd --no-huge --no-shconf -m 128 --no-pci --no-telemetry --lcores "0@$cpu,1@$cpu" \
		--vdev net_af_packet0,iface=eth0 -- --forward-mode=macswap --total-num-mbufs=4096 \
		--no-flush-rx <keys >testpmd.log 2>&1 &
	mirror=$!
	exec 3>keys
	drop_every 50 10.0.0.1
	(at a weir bench raw job.yaml --node a --frame-size 200 --rate 2k --seconds 0.2 --json >r.json)
	echo >&3
	wait $mirror
	holds r.json ".far_end == \"mirror\" and [.frames_lost] == $(dropped) and .frames_lost > 0"
	seen=$(awk '/RX-packets/ { print $2; exit }' testpmd.log)
	holds r.json ".frames_received <= $seen and $seen - .frames_sent < 50"
}

streams_reports_every_figure_on_each_device() {
	weir keygen key 2>/dev/null
	for options in '--device memif --in-place' '--device kernel --mtu 1500 -D security.key-file=key'; do
		# shellcheck disable=SC2086
		weir bench streams $options --measure all --message-size 3001 --streams 5 --stalled 3 \
			--seconds 0.02 --warm-up 0 --pause 0.001 --json >r.json
		holds r.json '.messages > 0 and (.messages / .seconds / .messages_per_second - 1 | fabs) < 1e-6 and
			(.payload_gbps * 1e9 / 8 / .messages_per_second - 3001 | fabs) < 1e-3'
		holds r.json 'all(.round_trip, .idle_round_trip, .new_stream_round_trip; .samples > 0) and
			(.new_stream_round_trip.p50_us - .round_trip.p50_us - .new_stream_extra_us | fabs) < 1e-6'
		holds r.json '.beside_stalled.share > 0 and .node_start_ms > 0 and (.partial | not)'
	done
	holds r.json '.encrypted and .mtu == 1500'
}

a_dry_run_plans_for_the_derived_mtu() {
	weir bench exchange --device kernel --dry-run --json >derived.json
	weir bench exchange --device kernel --dry-run --json --mtu 9000 | cmp - derived.json
}

shared_memory_is_not_called_encrypted() {
	weir keygen key 2>/dev/null
	local options=(--device shared-memory -D security.key-file=key --seconds 0.02 --warm-up 0)
	for mode in exchange streams; do
		weir bench $mode "${options[@]}" >out
		says out ', shared-memory; '
		weir bench $mode "${options[@]}" --json >r.json
		holds r.json '.encrypted == false'
	done
}

streams_carries_empty_and_large_messages() {
	for size in 0 5MiB; do
		weir bench streams --message-size $size -D polling=caller --seconds 0.01 --warm-up 0 >out
		says out 'messages, .* of payload, on 1 stream'
	done
}

streams_between_hosts_takes_its_flags_from_the_first_node() {
	kernel_lan
	at b weir bench streams job.yaml --node b &
	second=$!
	(at a weir bench streams job.yaml --node a --message-size 77 --streams 300 --seconds 0.02 --json >r.json)
	wait $second
	holds r.json '.messages > 0 and .streams == 300 and .message_size == 77'
}

streams_ends_when_either_node_is_interrupted() {
	two_nodes 'address: 127.0.0.1:7470' 'address: 127.0.0.1:7471'
	for stopped in 0 1; do
		weir bench streams job.yaml --node a --seconds 60 --json >$stopped.json &
		nodes=($!)
		weir bench streams job.yaml --node b &
		nodes+=($!)
		# A node that is sending or receiving uses its CPU.
		eventually has_used_a_cpu "${nodes[1]}"
		kill -TERM "${nodes[stopped]}"
		exits 1 wait "${nodes[0]}"
		exits $stopped wait "${nodes[1]}"
	done
	holds 0.json '.partial and .messages > 0'
}

has_used_a_cpu() {
	awk '{ exit $14 + $15 < 30 }' "/proc/$1/stat"
}
