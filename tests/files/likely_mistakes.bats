#!/usr/bin/env bats
# Commands that do what they were told, where that is probably not what was meant.

load ../helpers/files

@test "keygen says that a redirected standard output stays empty" {
  gcmcrypt keygen -o one.key >one.pub 2>said
  assert [ ! -s one.pub ]
  grep -qF 'gcmcrypt pubkey one.key' said
  gcmcrypt keygen -o two.key >log 2>&1
  assert_equal "$(<log)" "Public key: $(gcmcrypt pubkey two.key)"
}

@test "--range warns when the data ends before it does" {
  make_sealed 100
  for source in file pipe; do
    while read -r range size warnings; do
      if [[ $source == file ]]; then exec 5<data.gcm; else exec 5< <(cat data.gcm); fi
      gcmcrypt decrypt -k key --range "$range" <&5 >part 2>said
      assert_equal "$range $(wc -c <part) $(grep -c "past the end of the data, so it gave $size byte" said)" \
        "$range $size $warnings"
    done <<'END'
0 100 0
90:10 10 0
99 1 0
-100 100 0
50:0 0 0
90:11 10 1
100 0 1
1M:5 0 1
-101 100 1
-5:6 5 1
END
  done
}
