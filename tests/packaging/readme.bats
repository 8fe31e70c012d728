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
  cp -r "$PROJECT/config" .
  awk '/^```/ { inside = $0 == "```sh"; next } inside' README.md |
    sed -e "s/127.0.0.1:8000/$TARGET/; s/127.0.0.1:7000/$SERVER/; s/127.0.0.1:8001/$CLIENT/" \
      -e "s/ 8000 &/ ${TARGET##*:} \&/" \
      -e 's/sleep 1; curl/curl -s --retry 20 --retry-delay 1 --retry-all-errors -o fetched/' >commands

  # shellcheck disable=SC2016 # the inner shell expands it
  bash -ec 'trap "kill \$(jobs -p)" EXIT; . ./commands' >commands.log 2>&1 3>&-
  cmp copy.md README.md
  cmp fetched config/client.toml
}

@test "every link in the pages leads to a file, and to a heading in it" {
  cd "$PROJECT"
  anchors() { sed -nE 's/^#+ //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'; }
  broken=()
  for page in *.md docs/*.md tests/*/*.md; do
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

@test "every page that the code or a manual page names is there" {
  cd "$PROJECT"
  {
    grep -rIohP '\bdocs/[\w/.-]+\.(md|svg|\d)\b' -- *.md cmake cmd config daemon docs lib packaging systemd tests
    sed 's/\\-/-/g' docs/man/* | grep -oP '\b[a-z-]+\.md\b' | sed 's|^|docs/|'
  } | sort -u >"$BATS_TEST_TMPDIR/pages"
  grep -x docs/architecture.md "$BATS_TEST_TMPDIR/pages"
  xargs ls <"$BATS_TEST_TMPDIR/pages" >/dev/null
}
