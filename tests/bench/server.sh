# shellcheck shell=bash
# `weir bench server`, and the modes with --to.

brief=(--seconds 0.02 --warm-up 0 --json)

# serve [OPTION]...: starts a server, on the test host b if there is one. Sets $server and $address.
serve() {
	at b weir bench server "$@" 2>server.log &
	server=$!
	eventually grep -q 'listening on' server.log
	address=$(sed -n 's/.*listening on \([^ ]*\).*/\1/p' server.log)
}

# A server that is stopped exits with 0.
stop_server() {
	kill "$server"
	wait "$server"
}

serves_every_mode_in_turn() {
	weir keygen key 2>/dev/null
	serve --listen 127.0.0.1:0 --key-file key
	to=(--to "$address" --key-file key "${brief[@]}")
	weir bench exchange "${to[@]}" --pattern incast --record-size 777 --channels 3 --mtu 4000 >r.json
	holds r.json '.encrypted and .record_size == 777 and .channels == 3 and .mtu == 4000 and
		[.nodes[] | [.name, .received_per_second > 0]] == [["client", true], ["server", false]]'
	weir bench latency "${to[@]}" --load idle --device shared-memory >r.json
	holds r.json '.samples > 0'
	weir bench raw "${to[@]}" --rate 5k --both-ways -D nodes.server.workers=2 >r.json
	holds r.json '.frames_received > 0 and .frames_lost == 0 and [.rig[].workers | length] == [1, 2]'
	weir bench streams "${to[@]}" -D polling=caller >r.json
	holds r.json '.messages > 0 and .encrypted and .noise.cpu_lost >= 0'
	weir bench rfc2544 "${to[@]}" --frame-size 256 --rate 2k --tests latency >r.json
	holds r.json '.sizes | length == 1 and (.[0] | .frame_size == 256 and .wire_gbps > 0 and .latency_us > 0)'
	printf 'mode: raw\nrepeats: 1\nfixed: {--rate: 1k, --seconds: 0.02, --warm-up: 0}\nmatrix: {--frame-size: [100]}\n' >sweep.yaml
	weir bench sweep sweep.yaml --to "$address" --key-file key
	eventually has_count 6 'done; ready' server.log
	stop_server
}

serves_on_memif() {
	serve --device memif --listen "198.18.$(($$ % 250)).2:$((10000 + $$ % 50000))"
	weir bench raw --device memif --to "$address" "${brief[@]}" >r.json
	holds r.json '.frames_received > 0 and [.rig[].device.name] == ["memif", "memif"]'
	stop_server
}

# The server drives the device itself, so the kernel of its host has no address at all.
serves_on_a_dpdk_device() {
	lan a b
	on a ip address add 10.0.0.1/24 dev eth0
	serve --device net_af_packet0,iface=eth0 --listen 10.0.0.2/24 --trusted-network
	on a weir bench exchange --to 10.0.0.2 --trusted-network "${brief[@]}" >r.json
	holds r.json '.records_per_second > 0'
	on a weir bench raw --to 10.0.0.2 --trusted-network "${brief[@]}" --rate 2k \
		--device net_af_packet0,iface=eth0 --from 10.0.0.3/24 >r.json
	holds r.json '.frames_received > 0 and .frames_lost == 0'
	stop_server
}

uses_the_paths_mtu() {
	kernel_lan
	serve --trusted-network
	for mtu in 9000 1400; do
		for host in a b; do
			on $host ip link set eth0 mtu $mtu
			on switch ip link set to-$host mtu $mtu
		done
		on a weir bench exchange --to 10.0.0.2 --trusted-network "${brief[@]}" >r.json
		holds r.json ".mtu == $mtu"
	done
	stop_server
}

# The client is behind a NAT, which changes its address and its port.
prints_the_command_for_another_host() {
	kernel_lan
	on a ip address add 10.0.0.9/24 dev eth0
	on a nft 'table ip nat { chain out { type nat hook postrouting priority 100; ip protocol udp snat to 10.0.0.9:999; }; }'
	serve
	eventually grep -q WEIR_KEY server.log
	on a sh -c "$(grep WEIR_KEY server.log) ${brief[*]}" >r.json
	holds r.json '.records_per_second > 0 and .encrypted'
	says server.log 'bench exchange for 10.0.0.9:999'
	exits_saying 2 WEIR_KEY on a weir bench raw --to 10.0.0.2
	stop_server
}

serves_only_those_with_its_key() {
	weir keygen key 2>/dev/null
	weir keygen other 2>/dev/null
	serve --listen 127.0.0.1:0 --key-file key
	exits_saying 1 'has a key' weir bench raw --to "$address" &
	exits_saying 1 'key is not the same' weir bench raw --to "$address" --key-file other
	wait $!
	WEIR_KEY=$(cat key) weir bench raw --to "$address" --dry-run
	stop_server
	exits 1 grep 'bench raw for' server.log
}

# outlives_a_client MODE: the next client, which has been waiting, is served.
outlives_a_client() {
	serve --listen 127.0.0.1:0
	weir bench "$1" --to "$address" --seconds 600 --interval 0.2 -D network.failure-timeout=1s "${@:2}" 2>first.log &
	first=$!
	eventually grep -q ' s: ' first.log
	weir bench raw --to "$address" --rate 1k "${brief[@]}" >r.json &
	second=$!
	lines=$(wc -l <first.log)
	eventually awk "END { exit NR < $lines + 2 }" first.log
	[ ! -s r.json ]
	kill -KILL $first
	wait $second
	holds r.json '.frames_received > 0'
	says server.log 'failed; ready'
	stop_server
}

outlives_a_client_of_exchange() {
	outlives_a_client exchange -D worker.idle=sleep
}

outlives_a_client_of_raw() {
	outlives_a_client raw --rate 1k
}

outlives_a_client_of_streams() {
	outlives_a_client streams --measure idle
}

a_client_notices_that_the_server_has_died() {
	serve --listen 127.0.0.1:0
	weir bench raw --to "$address" --seconds 600 --interval 0.1 --rate 1k -D network.failure-timeout=1s 2>client.log &
	eventually grep -q ' s: ' client.log
	kill -KILL $server
	exits 1 wait $!
	says client.log 'node server is silent'
}

mistakes_with_to_are_named() {
	serve --listen 127.0.0.1:0
	to=(weir bench exchange --to "$address")
	exits_saying 2 'cannot set that on the server' "${to[@]}" -D nodes.server.eal=-v
	exits_saying 2 'cannot set that on the server' "${to[@]}" -D state.dir=there
	exits_saying 2 'did you mean' "${to[@]}" -D network.mut=1400
	exits_saying 2 'refuses: node server: cpus' "${to[@]}" -D nodes.server.cpus=1000
	exits_saying 2 'takes no job file' "${to[@]}" job.yaml
	exits_saying 2 '--from' "${to[@]}" --device net_af_packet0,iface=lo
	exits_saying 2 'need --to' weir bench raw --trusted-network
	exits_saying 2 'give that on the client' weir bench server -D network.mtu=9000
	exits_saying 2 'an address of its own' weir bench server --device net_af_packet0,iface=lo
	exits_saying 1 'in use' weir bench server --listen "$address"
	stop_server
	exits_saying 1 'is not running there' "${to[@]}" -D network.connect-timeout=100ms
}

# For the tests in C.
serve_until_stopped() {
	exec weir bench server --listen 127.0.0.1:0 2>server.log
}

await_address() {
	eventually grep -q 'listening on' server.log
	sed -n 's/.*listening on //p' server.log >address
}
