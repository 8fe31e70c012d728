#!/usr/bin/env bats
# The README's first screen, and the links between the pages.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
}

@test "the README's commands give an encrypted file and a working tunnel" {
  cp "$PROJECT/README.md" .
  spawn web python3 -m http.server -b 127.0.0.1 "${TARGET##*:}"
  wait_until curl -fso /dev/null "http://$TARGET/"
  awk '/^```/ { inside = $0 == "```sh"; next } inside' README.md |
    sed -e "s/127.0.0.1:8000/$TARGET/; s/127.0.0.1:7000/$SERVER/; s/127.0.0.1:8001/$CLIENT/" \
      -e 's/sleep 1; curl/curl -s --retry 20 --retry-delay 1 --retry-all-errors -o fetched/' >commands

  # shellcheck disable=SC2016 # the inner shell expands it
  bash -ec 'trap "kill \$(jobs -p)" EXIT; . ./commands' 2>commands.log 3>&-
  cmp copy.md README.md
  cmp fetched README.md
}

@test "every link in the pages leads to a file, and to a heading in it" {
  cd "$PROJECT"
  anchors() { sed -nE 's/^#+ //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'; }
  broken=()
  for page in *.md docs/*.md; do
    while IFS='#' read -r file anchor; do
      path=$page
      if [[ $file ]]; then path=$(dirname "$page")/$file; fi
      if [[ ! -e $path ]] || { [[ $anchor ]] && ! anchors "$path" | grep -qxF -e "$anchor"; }; then
        broken+=("$page: $file#$anchor")
      fi
    done < <(grep -oP '\]\(\K(?!https?:)[^) ]+' "$page")
  done
  assert_equal "${broken[*]}" ""
}
