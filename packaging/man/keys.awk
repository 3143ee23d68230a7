# Turns the tables of keys in docs/reference/configuration.md into a list.
BEGIN { FS = " *[|] *" }
!/^[|]/ { listing = 0 }
listing && $2 ~ /^`/ {
  while (match($0, /\]\([^)]*\)/)) {
    before = substr($0, 1, RSTART - 1)
    after = substr($0, RSTART + RLENGTH)
    match(before, /\[[^[]*$/)
    $0 = substr(before, 1, RSTART - 1) substr(before, RSTART + 1) after
  }
  print ".TP\n" roff($2) ($3 == "" ? "" : " (" roff($3) ")") "\n" roff($4)
}
$2 == "Key" { listing = 1 }
