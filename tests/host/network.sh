# shellcheck shell=bash
# Verified jobs over each kind of device, between network namespaces.

# delivers_all [OPTION]...: both nodes run to their end, and every record of two_nodes arrives.
delivers_all() {
	run_both "$@" >result
	says result 'finished with 200000 records'
}

af_packet_with_several_workers_on_a_vlan() {
	lan a b
	two_nodes 'address: 10.0.0.1, vlan: 7, workers: 2, device: "net_af_packet0,iface=eth0"' \
		'address: 10.0.0.2, vlan: 7, workers: 3, device: "net_af_packet0,iface=eth0"'
	# Only tagged frames get through the switch.
	on switch nft 'table bridge only { chain forward {
		type filter hook forward priority 0; policy drop; vlan id 7 accept; }; }'
	delivers_all 2>log
	says log 'steering test: frames reach other'
}

af_xdp_at_both_ends() {
	new_host a
	new_host b
	cable a eth0 b eth0
	two_nodes 'address: 10.0.0.1, device: "net_af_xdp0,iface=eth0"' \
		'address: 10.0.0.2, workers: 2, device: "net_af_xdp0,iface=eth0"'
	delivers_all
	run_both -D stages.make.record-size=3000 -D stages.make.records=2000
}

dpdk_and_kernel_across_a_router() {
	new_host a
	new_host b
	new_host router
	cable a eth0 router to-a
	cable b eth0 router to-b
	on router sysctl -qw net.ipv4.ip_forward=1
	on router ip address add 10.0.1.254/24 dev to-a
	on router ip address add 10.0.2.254/24 dev to-b
	on b ip address add 10.0.2.1/24 dev eth0
	on b ip route add default via 10.0.2.254
	two_nodes 'address: 10.0.1.1/24, gateway: 10.0.1.254, device: "net_af_packet0,iface=eth0"' \
		'address: 10.0.2.1/24, device: kernel, workers: 2'
	delivers_all
	delivers_all -D stages.make.nodes=b -D stages.check.nodes=a
}

users_may_make_namespaces() {
	setpriv --reuid=65534 --regid=65534 --clear-groups unshare -r true
}

as_user() {
	setpriv --reuid="$uid" --regid="$uid" --clear-groups "$@"
}

# runs_in FOLDER: a job in a user namespace keeps its sockets there, and is found from any other.
runs_in() {
	as_user unshare -r ./weir run job.yaml &
	eventually as_user unshare -r ./weir top job.yaml --once
	eventually as_user ./weir top job.yaml --once
	eventually as_user unshare -r unshare -r ./weir top job.yaml --once
	eventually as_user unshare --user ./weir top job.yaml --once
	[ "$(stat -c %u:%a "$1")" = "$uid:700" ]
	as_user ./weir stop job.yaml
	exits 1 wait $!
	rm -r "$1"
}

# The user is made up, so that no folder of a real one is touched.
commands_find_a_job_across_user_namespaces() {
	uid=$((3000000 + $$))
	trap 'rm -rf /tmp/weir-$uid{,+1}' EXIT
	cp "$(command -v weir)" .
	chmod a+rx .
	two_nodes 'device: memif' 'device: memif'
	edit job.yaml 's/records: 200000/rate: 100/'
	runs_in /tmp/weir-$uid
	mkdir -m 777 /tmp/weir-$uid
	runs_in /tmp/weir-$uid+1
	rmdir /tmp/weir-$uid
}

an_ordinary_user_runs_over_memif() {
	two_nodes 'device: memif' 'device: memif'
	as_nobody weir run job.yaml
}
