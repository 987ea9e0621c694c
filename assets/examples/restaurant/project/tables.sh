# field NAME: one of the arguments. The schema has been checked, so a value holds no quote or comma.
field() {
    printf '%s\n' "$arguments" | sed -n "s/.*\"$1\":\"\{0,1\}\([^\",}]*\).*/\1/p"
}

arguments=$(cat)
case $1 in
search)
    awk -F '\t' -v mood="$(field mood)" -v guests="$(field guests)" -v time="$(field time)" '
        BEGIN { printf "{\"free\": [" }
        (mood == "" || $2 == mood) && $3 >= guests && index($4, time) { printf "%s\"%s\"", comma, $1; comma = ", " }
        END { print "]}" }' restaurants.tsv
    ;;
book)
    echo "$(field restaurant), $(field guests) guests, $(field time)" >>bookings.txt
    echo '{"booked": true}'
    ;;
esac
