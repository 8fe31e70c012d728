# shellcheck shell=bash
# Machines made of network namespaces. They reach only each other, and their routes and rules go with them.
# Load it after helpers/tunnel.

PATH=$PATH:/usr/sbin:/sbin

is_a_host() { [[ $(cat "/proc/${PIDS[$1]}/comm") == sleep ]]; }

# make_host NAME: with loopback, and mounts of its own. Without root, all share one user namespace.
make_host() {
  local unshare=(unshare -mn)
  if ((EUID != 0)); then
    unshare=(unshare -rmn)
    [[ -z ${FIRST_HOST:-} ]] || unshare=(nsenter -t "$FIRST_HOST" -U --preserve-credentials unshare -mn)
  fi
  "${unshare[@]}" ip link add name a type veth peer name b 2>/dev/null || skip "needs network namespaces and veth"
  spawn "$1" "${unshare[@]}" sleep 1200
  wait_until is_a_host "$1"
  FIRST_HOST=${FIRST_HOST:-${PIDS[$1]}}
  local enter=(nsenter -t "${PIDS[$1]}" -m -n "--wd=$PWD")
  ((EUID == 0)) || enter+=(-U --preserve-credentials)
  printf '#!/bin/bash\nexec %s "$@"\n' "${enter[*]@Q}" >"on-$1"
  chmod +x "on-$1"
  "./on-$1" ip link set lo up
}
# From then on, `./on-NAME COMMAND...` runs a command there.

# cable HOST ADDRESS HOST ADDRESS: each end's interface is named after the other host.
cable() {
  "./on-$1" ip link add name "$3" type veth peer name "$1" netns "${PIDS[$3]}"
  plug_in "$1" "$3" "$2"
  plug_in "$3" "$1" "$4"
}

plug_in() {
  local options=()
  [[ $3 != *:* ]] || options=(nodad)
  "./on-$1" ip address add "$3" dev "$2" "${options[@]}"
  "./on-$1" ip link set "$2" up
}

# home (10.0.0.2) -- router, with NAT -- cloud (192.0.2.2). Nothing can call home.
make_internet() {
  command -v nft >/dev/null || skip "needs nftables"
  local host
  for host in home router cloud; do make_host "$host"; done
  cable home 10.0.0.2/24 router 10.0.0.1/24
  cable router 192.0.2.1/24 cloud 192.0.2.2/24
  ./on-home ip route add default via 10.0.0.1
  ./on-router sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward' || skip "cannot turn on forwarding"
  ./on-router nft -f - <<'RULES' || skip "the kernel has no nftables with NAT"
table ip router {
  chain translate { type nat hook postrouting priority 100; oifname "cloud" masquerade; }
  chain guard { type filter hook forward priority 0; iifname "cloud" ct state != established drop; }
  chain outage { type filter hook forward priority -1; }
}
RULES
}

# move_home NUMBER: home joins the network 10.0.NUMBER.0, and all that it had is gone.
move_home() {
  ./on-router ip address add "10.0.$1.1/24" dev home
  ./on-home ip -4 address flush dev router
  # The new network has a public address of its own.
  ./on-router ip address add "192.0.2.$((100 + $1))/24" dev cloud
  ./on-router nft insert rule ip router translate ip saddr "10.0.$1.0/24" snat to "192.0.2.$((100 + $1))"
  ./on-home ip address add "10.0.$1.2/24" dev router
  ./on-home ip route add default via "10.0.$1.1"
}

start_outage() { ./on-router nft add rule ip router outage drop; }
end_outage() { ./on-router nft flush chain ip router outage; }

# app_on HOST ARGUMENT...: see apps.py.
app_on() { "./on-$1" python3 "$HELPERS/apps.py" "${@:2}"; }
# spawn_app_on HOST NAME ARGUMENT...
spawn_app_on() { spawn "$2" "./on-$1" python3 "$HELPERS/apps.py" "${@:3}"; }
# serve_on HOST NAME MODE [LINE...]: as serve in helpers/modes.
serve_on() {
  table t "${@:3}" | configure "$2"
  start_daemon "$2" "./on-$1"
}
# echoes_on HOST ADDRESS
echoes_on() { [[ $(app_on "$1" call "$2" swap=1000 2>/dev/null) == "eof after 1000 bytes" ]]; }
listens_on() { [[ -n $("./on-$1" ss -Hltn "sport = $2") ]]; }

# start_sshd HOST: on its loopback.
start_sshd() {
  ((EUID == 0)) || skip "sshd in a namespace needs root"
  ssh-keygen -q -t ed25519 -N '' -f host
  ssh-keygen -q -t ed25519 -N '' -f user
  echo "box $(cat host.pub)" >known_hosts
  mkdir -p /run/sshd
  spawn sshd "./on-$1" /usr/sbin/sshd -D -e -f /dev/null -h "$PWD/host" -o 'ListenAddress 127.0.0.1:22' -o PidFile=none \
    -o "AuthorizedKeysFile $PWD/user.pub" -o StrictModes=no -o PasswordAuthentication=no -o PermitUserRC=no
  wait_until listens_on "$1" 22
}

# ssh_from HOST PORT COMMAND
ssh_from() {
  "./on-$1" ssh -F /dev/null -i user -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=known_hosts \
    -o HostKeyAlias=box -p "$2" 127.0.0.1 "$3"
}
