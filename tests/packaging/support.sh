#!/bin/bash
# What these tests share.

# expect TEXT CMD...: ends the test unless CMD succeeds.
expect() {
  "${@:2}" || { echo "FAIL  $1" >&2 && exit 1; }
  echo "ok    $1"
}

# expect_eq TEXT GOT WANTED
expect_eq() {
  [[ $2 == "$3" ]] || { printf 'FAIL  %s\n  got:    %s\n  wanted: %s\n' "$@" >&2 && exit 1; }
  echo "ok    $1"
}

# expect_refusal TEXT MESSAGE CMD...: CMD must fail, and say MESSAGE.
expect_refusal() {
  local said
  ! said=$("${@:3}" 2>&1) || { echo "FAIL  $1: it succeeded" >&2 && exit 1; }
  [[ $said == *"$2"* ]] || { echo "FAIL  $1: it said: $said" >&2 && exit 1; }
  echo "ok    $1"
}

# unit NAME LINE...: writes a systemd unit.
unit() { printf '%s\n' "${@:2}" >"/etc/systemd/system/$1"; }

# network_unit [LINE]...: the VM's network, started as a node's is. The lines go first in its service.
network_unit() {
  unit network.service '[Unit]' After=network-pre.target 'Before=network.target network-online.target' \
    '[Service]' Type=oneshot RemainAfterExit=yes "$@" 'ExecStart=modprobe virtio_net' \
    'ExecStart=ip address add 192.0.2.2/24 dev eth0' 'ExecStart=ip link set eth0 up' '[Install]' WantedBy=multi-user.target
}

eventually() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}
