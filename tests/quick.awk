# Sums up `cargo test` for `tests/run --quick`. A test that has stopped because a server's variable is unset is left
# out. Any other failure is shown, and so is a test program that ends with no result.

function settle() {
    if (output ~ /TEST_[A-Z0-9_]+ is not set; tests\/run starts the servers/) left_out++
    else printf "%s", output
    output = ""
}

/^---- .* stdout ----$/ { settle(); output = $0 "\n"; next }
/^failures:$/ { settle(); next }
output != "" { output = output $0 "\n"; next }
/^running [0-9]+ tests?$/ { unfinished++ }
/^test result: / { unfinished--; passed += $4; failed += $6 }
/^error/ && !/^error: (test failed, to rerun|[0-9]+ targets? failed)/ { print; broken++ }

END {
    settle()
    printf "%d passed, %d failed, %d need a server\n", passed, failed - left_out, left_out
    if (unfinished) print "a test program ended with no result"
    exit failed != left_out || unfinished || broken || !passed
}
