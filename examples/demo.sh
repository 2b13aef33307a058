#!/bin/sh
# A tour of pyumad on its simulated fabrics. `make demo` runs it.
set -eu

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

# step TITLE EXPECTED_STATUS ARGUMENT...
step() {
    title=$1 expected=$2 status=0
    shift 2
    [ -z "$title" ] || printf '\n# %s\n' "$title"
    printf '$ pyumad %s\n' "$*"
    pyumad "$@" 2>&1 || status=$?
    [ "$status" = "$expected" ]
}

step 'A table from the SA, in RMPP segments' 0 \
    --sim demo sa nodes --where node_type=switch --capture nodes.pcap
step '' 0 decode nodes.pcap
step 'A multicast join' 0 --sim demo mcast join ff12:1234::1 --create --mtu 2048 --keep
step 'A refusal, explained' 1 --sim demo mcast join ff12:401b:ffff::ffff:ffff --mtu 1024
step 'A CM handshake through a router' 0 --sim routed cm connect b1
step 'A sweep that finds a bad link' 0 --sim demo counters --errors
