# field NAME: one of the arguments. The schema has been checked, so a value holds no quote or comma.
field() {
    printf '%s\n' "$arguments" | sed -n "s/.*\"$1\":\"\{0,1\}\([^\",}]*\).*/\1/p"
}

arguments=$(cat)
# The pauses stand for a slow service, so that the calls can be seen to overlap.
case $1 in
get_order)
    sleep 1
    grep -F "\"order_id\": \"$(field order_id)\"" orders.jsonl || { echo "no such order" >&2; exit 1; }
    ;;
get_loyalty_tier)
    sleep 1
    grep -F "\"customer\": \"$(field customer)\"" customers.jsonl || { echo "no such customer" >&2; exit 1; }
    ;;
issue_refund)
    printf '%s\n' "$arguments" >>ledger.jsonl
    echo '{"refunded": true}'
    ;;
esac
