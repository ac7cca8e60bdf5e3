# Splits one of capstone's instruction maps. Each distinct row of details goes once to the file named
# by `rows`, and the map, with row numbers in their place, to standard output.
/^#ifndef CAPSTONE_DIET/ {
    getline details
    if (!(details in number)) {
        number[details] = count++
        print "{" details "}," >rows
    }
    print number[details]
    getline # the #endif
    next
}
{ print }
