. ./cart.sh

failures=0

# expect NAME WANTED GOT
expect() {
    if [ "$2" = "$3" ]; then
        echo "ok    $1"
    else
        echo "FAIL  $1: expected $2, got $3"
        failures=$((failures + 1))
    fi
}

expect test_sum 3000 "$(sum 1000 2000)"
expect test_tax 1100 "$(with_tax 1000)"
expect test_total 2750 "$(total 500 1000 2000)"

[ "$failures" -eq 0 ]
