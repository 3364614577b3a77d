#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(bench, .init = scratch_enter, .fini = scratch_leave);

Test(bench, incast_and_all_to_all_send_and_receive_where_they_say) {
	expect_success(
		"weir bench exchange --nodes 3 --pattern incast --seconds 0.01 --warm-up 0 --json "
		">r.json\n"
		"holds r.json '[.nodes[] | [.sent_per_second > 0, .received_per_second > 0]] =="
		" [[false, true], [true, false], [true, false]] and .cycles_per_frame > 0'\n"
		"holds r.json '[.rig[].node] == [\"a\", \"b\", \"c\"] and all(.rig[].workers[]; "
		".cpu >= 0)"
		" and any(.caveats[]; contains(\"no DMA effect\"))'\n"
		"weir bench exchange --pattern all-to-all --seconds 0.01 --warm-up 0 --json "
		">r.json\n"
		"holds r.json 'all(.nodes[]; .sent_per_second > 0 and .received_per_second > 0)'");
}

Test(bench, runs_without_a_job_file_do_not_meet) {
	expect_success(
		"for device in memif kernel; do\n"
		"  run=\"weir bench exchange --device $device -D worker.idle=sleep --warm-up 0\"\n"
		"  $run --seconds 20 -v >/dev/null 2>$device.log & first=$!\n"
		"  eventually grep -q EAL $device.log; sleep 0.3\n"
		"  $run --seconds 0.01 --json >r.json; holds r.json '.records_per_second > 0'\n"
		"  kill $first; exits 1 wait $first\n"
		"done");
}

// A node that freezes for 0.4 s of 1.5 s holds up a quarter of the probes, not one.
Test(bench, latency_counts_a_stall_against_every_probe_that_it_held_up) {
	expect_success(
		"two_nodes 'device: memif' 'device: memif'\n"
		"options='job.yaml --load idle --rate 2000 --warm-up 0 --seconds 1.5 --json'\n"
		"weir bench latency $options --node b -v 2>b.log & second=$!\n"
		"weir bench latency $options --node a >r.json & first=$!\n"
		"eventually grep -q connected b.log\n"
		"sleep 0.3; kill -STOP $second; sleep 0.4; kill -CONT $second; wait $first "
		"$second\n"
		"holds r.json '.samples == 3000 and .p90_us > 100000 and .p999_us <= .max_us"
		" and ([.levels[0].histogram[][1]] | add) == 3000'");
}

Test(bench, latency_under_load_runs_at_that_share_of_the_full_load) {
	expect_success(
		"weir bench latency --load 0,25%%,alone --seconds 0.05 --warm-up 0 --json >r.json\n"
		"holds r.json '.levels[1] as $l | ($l.records_per_second / "
		".full_records_per_second - 0.25"
		" | fabs) < 1e-6 and ($l.samples - $l.records_per_second * 0.05 | fabs) < 2'\n"
		"holds r.json '.levels[2] | .alone and .samples > 0 and .samples <= 1000'");
}

Test(bench, an_interrupted_run_keeps_its_results) {
	expect_success("for mode in exchange latency raw; do\n"
	               "  weir bench $mode --seconds 60 --warm-up 0 --json -v >$mode.json "
	               "2>$mode.log & run=$!\n"
	               "  eventually grep -q connected $mode.log; sleep 0.7; kill -TERM $run; "
	               "exits 1 wait $run\n"
	               "  holds $mode.json '.partial and (.records_per_second // .samples // "
	               ".frames_received) > 0'\n"
	               "done");
}

Test(bench, mistakes_are_named) {
	expect_exit(2, "an MTU of 9000", "weir bench raw --device kernel --frame-size 9018");
	expect_exit(2, "no link speed", "weir bench raw --device net_null --rate 50%%");
	expect_exit(2, "need a far end", "weir bench raw --device net_null --search");
	expect_exit(2, "--load", "weir bench latency --load 10%%,150%%");
	expect_exit(2, "no NUMA node 63", "weir bench exchange -D placement.rx-pool=63 --dry-run");
}

Test(bench, raw_accounts_for_every_frame_on_several_queues) {
	expect_success("weir bench raw --workers 2 --flows 9 --both-ways --frame-size imix --rate "
	               "50k --seconds 0.1"
	               " --interval 0.05 --json >lines.json\n"
	               "jq -s . lines.json >r.json\n"
	               "holds r.json 'length == 3 and .[0].frames_sent + .[1].frames_sent == "
	               ".[2].frames_sent'\n"
	               "holds r.json '.[2] | .frames_sent > 0 and .frames_received == .frames_sent "
	               "and .frames_lost == 0"
	               " and .far_received.frames == .frames_sent and (.rig | length) == 2'\n"
	               "exits 1 weir bench raw --device net_null --seconds 0.01 --require 900Mpps "
	               "--json >r.json\n"
	               "holds r.json '.frames_lost == null and .required.met == false and "
	               ".limited_by == \"generator\""
	               " and (.wire_gbps / .frames_per_second * 1e9 - 84 * 8 | fabs) < 1e-6"
	               " and (.payload_gbps / .frame_gbps - 18 / 64 | fabs) < 1e-6'");
}

Test(bench, raw_fails_if_the_link_goes_down) {
	expect_exit(
		1, "the link went down",
		"two_nodes 'device: memif' 'device: memif'\n"
		"weir bench raw job.yaml --node b -v 2>b.log & second=$!\n"
		"weir bench raw job.yaml --node a --far-end none --rate 1k --seconds 0.8 & "
		"first=$!\n"
		"eventually grep -q connected b.log; sleep 0.1; kill $second; wait $first");
}

Test(bench, raw_reports_exactly_what_the_switch_dropped_each_way) {
	need_root();
	expect_success("packet_lan; drop_every 50 10.0.0.1; drop_every 70 10.0.0.2\n"
	               "exits 1 raw_between --frame-size 200 --rate 5k --seconds 0.2 --both-ways "
	               "--require 1k\n"
	               "holds result.json \"[.lost_at[].network] == $(dropped) and .frames_lost == "
	               "($(dropped) | add)"
	               " and .frames_lost > 0\"");
}

Test(bench, raw_finds_a_bottleneck) {
	need_root();
	// 4 Mb/s of 504 bytes less the FCS is 1000 frames a second.
	// The first trial has no limit, so it overflows the queue however little CPU it gets.
	expect_success(
		"packet_lan; on switch tc qdisc add dev to-b root tbf rate 4mbit burst 1600 limit "
		"8000\n"
		"raw_between --frame-size 504 --search --seconds 0.2 --settle 0.05\n"
		"holds result.json '.search.found and .frames_lost == 0 and .frames_per_second < "
		"1050"
		" and (.search.trials[0].passed | not)'");
}

Test(bench, raw_agrees_with_testpmd_as_a_mirror) {
	need_root();
	need_program("dpdk-testpmd");
	expect_success(
		"packet_lan; mkfifo keys; cpu=$(ps -o psr= $$ | xargs)\n"
		"at b dpdk-testpmd --no-huge --no-shconf -m 128 --no-pci --no-telemetry --lcores "
		"0@$cpu,1@$cpu"
		" --vdev net_af_packet0,iface=eth0 -- --forward-mode=macswap --total-num-mbufs=4096"
		" --no-flush-rx <keys >testpmd.log 2>&1 & mirror=$!\n"
		"exec 3>keys; drop_every 50 10.0.0.1\n"
		"(at a weir bench raw job.yaml --node a --frame-size 200 --rate 2k --seconds 0.2 "
		"--json >r.json)\n"
		"echo >&3; wait $mirror\n"
		"holds r.json \".far_end == \\\"mirror\\\" and [.frames_lost] == $(dropped) and "
		".frames_lost > 0\"\n"
		"seen=$(awk '/RX-packets/ { print $2; exit }' testpmd.log)\n"
		"holds r.json \".frames_received <= $seen and $seen - .frames_sent < 50\"");
}
