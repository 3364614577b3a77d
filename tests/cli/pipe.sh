# shellcheck shell=bash
# `weir pipe` between two processes.

quickly_dead=(-D network.failure-timeout=700ms)

# listen [OPTION]...: on a free port, which is then in $address. Its stdout is the caller's.
listen() {
	rm -f listener.log
	weir pipe --listen 127.0.0.1:0 "$@" 2>listener.log &
	listener=$!
	eventually says listener.log 'listening on' >&2
	address=$(grep -oE '127[0-9.]+:[0-9]+' listener.log)
}

# converse [OPTION]...: two sides that have passed one line. Descriptor 3 is the sender's stdin.
converse() {
	rm -f input
	mkfifo input
	listen "$@" >out
	weir pipe --to "$address" "$@" <input 2>sender.log &
	sender=$!
	exec 3>input
	echo first >&3
	eventually says out first
}

carries_every_byte_and_counts_them() {
	weir keygen key
	for size in 0 1 131073 30000000; do
		head -c $size /dev/urandom >in
		listen --key-file key >out
		weir pipe --to "$address" --key-file key <in 2>sender.log >sender.out
		wait "$listener"
		cmp in out
		[ ! -s sender.out ]
	done
	says sender.log '^weir: sent 30,000,000 bytes in .*B/s$'
	says listener.log '^weir: received 30,000,000 bytes in .*B/s$'
}

the_sender_may_start_first() {
	seq 100000 >in
	weir pipe --to 127.0.0.1:7461 <in &
	sender=$!
	sleep 0.3
	weir pipe --listen 127.0.0.1:7461 >out
	wait $sender
	cmp in out
	exits_saying 1 'did not answer' weir pipe --to 127.0.0.1:7461 -D network.connect-timeout=100ms
}

passes_lines_at_once_and_refuses_a_second_sender() {
	converse -D buffers.flush-timeout=1h
	exits_saying 1 'has a sender already' weir pipe --to "$address" <<<intruder
	exits_saying 1 'has a sender already' weir pipe --to "$address" </dev/null
	echo second >&3
	eventually says out second
	exec 3>&-
	wait "$sender"
	wait "$listener"
	[ "$(cat out)" = $'first\nsecond' ]
}

both_fail_if_stdout_does() {
	listen >/dev/full
	exits_saying 1 'cannot write to stdout: No space left' weir pipe --to "$address" <<<short
	exits 1 wait "$listener"
	listen >&-
	exits_saying 1 'cannot write to stdout: Bad file' weir pipe --to "$address" <<<short
	exits 1 wait "$listener"
	listen > >(head -c 1 >/dev/null)
	exits_saying 1 'cannot write to stdout: Broken pipe' weir pipe --to "$address" </dev/zero
	exits 1 wait "$listener"
}

fails_if_stdin_does() {
	exits_saying 1 'cannot read stdin: Is a directory' weir pipe --to 127.0.0.1:7461 <.
}

outlasts_a_stalled_reader_or_writer() {
	head -c 20000000 /dev/urandom >in
	listen "${quickly_dead[@]}" > >(sleep 1.5 && cat >out)
	{ cat in && sleep 1.5 && cat in; } | weir pipe --to "$address" "${quickly_dead[@]}"
	wait "$listener"
	eventually eval 'cat in in | cmp - out'
}

notices_the_end_of_the_other_side() {
	local -A status=([INT]=1 [KILL]=137)
	local -A listener_says=([INT]='sender has cancelled' [KILL]='dead or cut off')
	local -A sender_says=([INT]='it was interrupted' [KILL]='dead or cut off')
	for signal in INT KILL; do
		converse "${quickly_dead[@]}"
		kill -$signal "$sender"
		exits "${status[$signal]}" wait "$sender"
		exits 1 wait "$listener"
		says listener.log "${listener_says[$signal]}"
		converse "${quickly_dead[@]}"
		kill -$signal "$listener"
		exits "${status[$signal]}" wait "$listener"
		exits 1 wait "$sender"
		says sender.log "${sender_says[$signal]}"
	done
}

can_be_interrupted_while_stdout_blocks() {
	mkfifo unread
	exec 4<>unread
	listen >unread
	weir pipe --to "$address" </dev/zero &
	sender=$!
	head -c 1 <&4 >/dev/null
	kill -INT "$listener"
	exits 1 wait "$listener"
	exits 1 wait $sender
}

names_a_wrong_key_and_waits_for_the_right_one() {
	weir keygen key
	weir keygen other
	listen --key-file key >out
	exits_saying 1 'key is not the same' weir pipe --to "$address" --key-file other <<<wrong
	exits_saying 1 'only one of the two nodes has a key' weir pipe --to "$address" <<<none
	WEIR_KEY=$(cat key) weir pipe --to "$address" <<<right
	wait "$listener"
	[ "$(cat out)" = right ]
}

prints_the_command_for_another_host() {
	new_host a
	new_host b
	cable a eth0 b eth0
	on a ip address add 10.9.0.1/24 dev eth0
	on b ip address add 10.9.0.2/24 dev eth0
	seq 500000 >in
	start_on b weir pipe --listen 0.0.0.0 >out 2>listener.log
	eventually says listener.log '^  WEIR_KEY=[0-9a-f]{64} weir pipe --to 10.9.0.2:7400$'
	exits_saying 2 'set WEIR_KEY' on a weir pipe --to 10.9.0.2
	on a sh -c "$(grep WEIR_KEY listener.log)" <in
	wait $!
	cmp in out
	start_on b weir pipe --listen 10.9.0.2 --trusted-network >out
	on a weir pipe --to 10.9.0.2 --trusted-network <in
	wait $!
	cmp in out
}

shows_progress_on_a_terminal() {
	listen >out
	script -qec "{ echo a; until grep -q 'sent 2 B' screen; do sleep 0.1; done; } |
		weir pipe --to $address" -f screen
	says screen 'sent 2 bytes'
}

explains_bad_usage() {
	exits_saying 0 '-D KEY=VALUE' weir pipe --help
	exits_saying 2 'either --listen ADDRESS or --to' weir pipe
	exits_saying 2 'either --listen ADDRESS or --to' weir pipe --listen 127.0.0.1 --to 127.0.0.1
	exits_saying 2 '"1.2.3" is not' weir pipe --to 1.2.3
	exits_saying 2 '"127.0.0.1:99999" is not' weir pipe --to 127.0.0.1:99999
	exits_saying 2 'did you mean "network.mtu"' weir pipe --to 127.0.0.1 -D network.mut=1500
	exits_saying 2 'either --key-file or' weir pipe --to 127.0.0.1 --key-file key --trusted-network
	WEIR_KEY=12 exits_saying 2 'WEIR_KEY is too short' weir pipe --to 127.0.0.1
}
