# Takes four minutes: bats tests/tunnels/long

export GCMCRYPT_BUILD=${GCMCRYPT_BUILD:-$BATS_TEST_DIRNAME/../../../build/release}
load ../../helpers/common
export PROJECT=$BATS_TEST_DIRNAME/../../..
load ../../helpers/tunnel
load ../../helpers/modes
load ../../helpers/hosts

@test "with default settings, 60 seconds without packets reset nothing" {
  make_shared_key shared
  make_internet
  local host
  for host in home cloud; do spawn "$host-echo" "./on-$host" socat TCP-LISTEN:80,bind=127.0.0.1,fork PIPE; done
  {
    tunnel forward server 0.0.0.0:7000 127.0.0.1:80
    table reverse relay 'listen = "0.0.0.0:7000"' 'service = "reverse"' 'expose = "127.0.0.1:6000"'
  } | configure far
  {
    tunnel forward client 127.0.0.1:6000 192.0.2.2:7000
    table reverse agent 'relay = "192.0.2.2:7000"' 'service = "reverse"' 'connect = "127.0.0.1:80"'
  } | configure near
  start_daemon far ./on-cloud
  start_daemon near ./on-home

  # A second apart, so that the outage begins at every point of a heartbeat. Some write in the midst of it.
  local i
  for i in {1..15}; do
    for host in home cloud; do
      spawn "$host$i" "./on-$host" bash -ec "exec 3<>/dev/tcp/127.0.0.1/6000
        echo before >&3; head -n 1 <&3
        sleep 40; ((${i} % 2)) || { echo during >&3; head -n 1 <&3; }
        sleep 160; echo after >&3; head -n 1 <&3"
      await_log "$host$i" before
    done
    sleep 1
  done
  start_outage
  sleep 60
  end_outage
  for i in {1..15}; do
    for host in home cloud; do
      wait "${PIDS[$host$i]}"
      logged "$host$i" after
    done
  done
  echoes_on home 127.0.0.1:6000
  echoes_on cloud 127.0.0.1:6000
}
