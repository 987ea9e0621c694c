# All amounts are in cents.

# with_tax AMOUNT
with_tax() {
    echo $(($1 * 110 / 100))
}

# sum PRICE...
sum() {
    amount=0
    for price in "$@"; do
        amount=$((amount + price))
    done
    echo "$amount"
}

# total DISCOUNT PRICE...
total() {
    discount=$1
    shift
    echo $(($(with_tax "$(sum "$@")") - discount))
}
