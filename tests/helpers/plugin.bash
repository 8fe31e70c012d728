# shellcheck shell=bash
# A scripted age plugin: see scripted_plugin.py.

# make_token NAME: its identity in NAME.key, and its recipient in NAME.pub.
make_token() {
  (umask 077 && age-plugin-scripted "$1" >"$1.key")
  sed -n 's/^# recipient: //p' "$1.key" >"$1.pub"
}

# Puts the plugin on PATH, and makes token.key and token.pub, whose text is PLUGIN_RECIPIENT.
use_plugin() {
  export PLUGIN_DIR=$BATS_TEST_TMPDIR/plugins PLUGIN_LOG=$BATS_TEST_TMPDIR/plugin.log
  mkdir "$PLUGIN_DIR"
  : >"$PLUGIN_LOG"
  printf '#!/bin/sh\nexec python3 -IS "%s" "$@"\n' "$PROJECT/tests/helpers/scripted_plugin.py" >"$PLUGIN_DIR/age-plugin-scripted"
  chmod +x "$PLUGIN_DIR/age-plugin-scripted"
  PATH=$PLUGIN_DIR:$PATH
  make_token token
  PLUGIN_RECIPIENT=$(<token.pub)
  export PLUGIN_RECIPIENT
}

# assert_plugin_log LINE...: all that the plugin has logged since the last call.
assert_plugin_log() {
  assert_equal "$(<"$PLUGIN_LOG")" "$(printf '%s\n' "$@")"
  : >"$PLUGIN_LOG"
}
