# shellcheck shell=bash
# libweir-transport.so in programs of their own, on each kind of device.

# serve HOST ADDRESS [SETTING]...: a stream-echo, whose address is then in $address.
serve() {
	rm -f served
	at "$1" stream-echo "${@:2}" >served &
	server=$!
	eventually test -s served
	address=$(cat served)
}

stop_serving() {
	kill "$server"
	exits 143 wait "$server"
}

two_hosts() {
	new_host a
	new_host b
	cable a eth0 b eth0
}

kernel_with_either_polling() {
	for polling in worker caller; do
		serve here 127.0.0.1:0 polling=$polling
		stream-talk 127.0.0.1:0 "$address" polling=$polling
		stream-talk 127.0.0.1:0 "$address" polling=$polling network.shared-memory=false
		stop_serving
	done
}

memif_with_either_polling() {
	for polling in worker caller; do
		serve here 10.0.0.1:7400 device=memif polling=$polling
		stream-talk 10.0.0.2:7400 "$address" device=memif polling=$polling
		stop_serving
	done
}

af_packet_with_itself_and_with_the_kernel() {
	local dpdk=('device=net_af_packet0,iface=eth0' security.key-file=key)
	weir keygen key
	two_hosts
	serve a 10.0.0.1/24:7400 "${dpdk[@]}"
	on b stream-talk 10.0.0.2/24:7400 "$address" "${dpdk[@]}"
	on b ip address add 10.0.0.3/24 dev eth0
	on b stream-talk 10.0.0.3:0 "$address" security.key-file=key
	stop_serving
	serve b 10.0.0.3:0 security.key-file=key
	on a stream-talk 10.0.0.1/24:7400 "$address" "${dpdk[@]}" polling=caller
}

a_wildcard_answers_at_each_address_of_its_host() {
	two_hosts
	on a ip address add 10.0.0.1/24 dev eth0
	on a ip address add 10.0.0.11/24 dev eth0
	on b ip address add 10.0.0.2/24 dev eth0
	local settings=(security.trusted-network=true network.connect-timeout=3s)
	serve a 0.0.0.0:7400 "${settings[@]}"
	on a stream-talk 127.0.0.1:0 127.0.0.1:7400 "${settings[@]}"
	on a stream-talk 127.0.0.1:0 127.0.0.1:7400 "${settings[@]}" network.shared-memory=false
	on b stream-talk 0.0.0.0:0 10.0.0.1:7400 "${settings[@]}"
	on b stream-talk 0.0.0.0:0 10.0.0.11:7400 "${settings[@]}"
}

needs_no_root() {
	cp -L "$BUILD/libweir-transport.so.0" .
	export LD_LIBRARY_PATH=$PWD
	as_nobody stream-echo 127.0.0.1:0 >served &
	eventually test -s served
	as_nobody stream-talk 127.0.0.1:0 "$(cat served)"
	stream-talk 127.0.0.1:0 "$(cat served)"
}

loads_at_run_time() {
	serve here 127.0.0.1:0
	stream-loader "$BUILD/libweir-transport.so" "$address" >said
	[ "$(cat said)" = $'hello\nhello' ]
}

links_at_most_25_libraries() {
	ldd "$BUILD/libweir-transport.so" | grep '=>' | tee linked
	says linked 'libc\.so'
	[ -n "${SANITIZER:-}" ] || [ "$(wc -l <linked)" -le 25 ]
}

# wake_ups PROCESS: of all its threads, so far.
wake_ups() {
	awk '/ctxt_switches/ { sum += $2 } END { print sum }' /proc/"$1"/task/*/status
}

cpu_ticks() {
	awk '{ print $14 + $15 }' /proc/"$1"/stat
}

# stays_asleep PROCESS
stays_asleep() {
	local woken ticks
	woken=$(wake_ups "$1")
	ticks=$(cpu_ticks "$1")
	sleep 0.5
	woken=$(($(wake_ups "$1") - woken))
	ticks=$(($(cpu_ticks "$1") - ticks))
	echo "$woken wake-ups and $ticks ticks"
	[ $woken -le 20 ] && [ $ticks -le 2 ]
}

an_idle_node_sleeps_though_it_has_a_peer() {
	mkfifo input
	exec 3<>input
	for polling in worker caller; do
		serve here 127.0.0.1:0 polling=$polling
		weir pipe --to "$address" <input &
		echo hello >&3
		sleep 0.1
		eventually stays_asleep "$server"
		kill $!
		stop_serving
	done
}
