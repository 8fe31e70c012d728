# For `promtool test rules`, beside the deployment guide's rules as rules.yml.
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: an unlisted client, a silent peer and a stale key are noticed, though each is rare
    interval: 1m
    input_series:
      - {series: 'gcmcrypt_aborts_total{tunnel="db",reason="not_authorised"}', values: 0x9 1x30}
      - {series: 'gcmcrypt_aborts_total{tunnel="db",reason="silence"}', values: 0x9 1x30}
      - {series: 'gcmcrypt_handshake_failures_total{tunnel="db",reason="refused"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: GcmcryptPeerRefused, eval_time: 5m, exp_alerts: []}
      - {alertname: GcmcryptPeerRefused, eval_time: 11m, exp_alerts: [{exp_labels: {tunnel: db, reason: not_authorised}}]}
      - {alertname: GcmcryptPeerRefused, eval_time: 30m, exp_alerts: []}
      - {alertname: GcmcryptPeerSilent, eval_time: 11m, exp_alerts: [{exp_labels: {tunnel: db, reason: silence}}]}
      - {alertname: GcmcryptKeyRefused, eval_time: 20m, exp_alerts: [{exp_labels: {tunnel: db, reason: refused}}]}
      - {alertname: GcmcryptHandshakesFailing, eval_time: 20m, exp_alerts: []}

  - name: routine aborts, a scanner and a tunnel that never had spares raise nothing
    interval: 1m
    input_series:
      - {series: 'gcmcrypt_aborts_total{tunnel="db",reason="application_reset"}', values: 0+50x40}
      - {series: 'gcmcrypt_aborts_total{tunnel="db",reason="retired"}', values: 0+50x40}
      - {series: 'gcmcrypt_handshake_failures_total{tunnel="db",reason="not_a_tunnel"}', values: 0+5x40}
      - {series: 'gcmcrypt_spares{tunnel="db"}', values: 0x40}
    alert_rule_test:
      - {alertname: GcmcryptPeerRefused, eval_time: 30m, exp_alerts: []}
      - {alertname: GcmcryptPeerSilent, eval_time: 30m, exp_alerts: []}
      - {alertname: GcmcryptKeyRefused, eval_time: 30m, exp_alerts: []}
      - {alertname: GcmcryptNoSpares, eval_time: 30m, exp_alerts: []}

  - name: a relay without agents, a dead address and a blocked log are noticed
    interval: 1m
    input_series:
      - {series: 'gcmcrypt_spares{tunnel="web"}', values: 4x9 0x30}
      - {series: 'gcmcrypt_address_up{tunnel="db",address="192.0.2.1:7000"}', values: 1x9 0x30}
      - {series: gcmcrypt_log_lines_lost_total, values: 0x9 70x30}
    alert_rule_test:
      - {alertname: GcmcryptNoSpares, eval_time: 16m, exp_alerts: [{exp_labels: {tunnel: web}}]}
      - {alertname: GcmcryptAddressDown, eval_time: 21m, exp_alerts: [{exp_labels: {tunnel: db, address: "192.0.2.1:7000"}}]}
      - {alertname: GcmcryptLogLinesLost, eval_time: 11m, exp_alerts: [{exp_labels: {}}]}

  - name: a device that stays away and a fleet that shrinks are noticed, and a relay's restart is not
    interval: 1m
    input_series:
      - {series: 'gcmcrypt_peers_online{tunnel="fleet"}', values: 100x9 0 99x19 80x20}
      - {series: 'gcmcrypt_peer_online{tunnel="fleet",peer="till-17"}', values: 1x9 0x40}
      - {series: 'gcmcrypt_peer_online{tunnel="fleet",peer="till-18"}', values: 1x9 0 1x39}
    alert_rule_test:
      - {alertname: GcmcryptFleetShrunk, eval_time: 10m, exp_alerts: []}
      - {alertname: GcmcryptFleetShrunk, eval_time: 30m, exp_alerts: []}
      - {alertname: GcmcryptFleetShrunk, eval_time: 37m, exp_alerts: [{exp_labels: {tunnel: fleet}}]}
      - {alertname: GcmcryptDeviceOffline, eval_time: 11m, exp_alerts: []}
      - {alertname: GcmcryptDeviceOffline, eval_time: 26m, exp_alerts: [{exp_labels: {tunnel: fleet, peer: till-17}}]}
