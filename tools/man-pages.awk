# Usage: awk -v directory=DIRECTORY -v version=VERSION -f tools/man-pages.awk jitunwind.h
# Writes a section 3 manual page for each function in the header, and jitunwind.3 as an overview.
#
# It relies on these conventions of the header:
# - The comment that opens the file describes the whole library.
# - A function's comment is directly above it. Functions with no blank line between them share one.
# - "/* ---- Title ---- */" starts a section. A comment that is followed by a blank line applies to
#   its whole section.
# - In a comment, "- " starts a list item, and other indented lines keep their layout.

function escape(text,    parts, count, i) {
    count = split(text, parts, /\\/)
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" parts[i]
    gsub(/-/, "\\-", text)
    return (text ~ /^[.']/ ? "\\&" : "") text
}

function verbatim(text,    lines, count, i, result) {
    count = split(text, lines, "\n")
    for (i = 1; i < count; i++)
        result = result escape(lines[i]) "\n"
    return ".EX\n" result ".EE\n"
}

function without_markers(line) {
    sub(/ *\*\/$/, "", line)
    sub(/^(\/\*| \*) ?/, "", line)
    return line
}

# Turns a C comment into roff. The state is "text", "item" or "table".
function prose(comment,    lines, count, i, line, state, next_state, result) {
    count = split(comment, lines, "\n")
    state = "text"
    for (i = 1; i < count; i++) {
        line = without_markers(lines[i])
        next_state = line ~ /^- / ? "item" : line !~ /^ / ? "text" : state == "item" ? "item" : "table"
        if (state == "table" && next_state != "table")
            result = result ".EE\n"
        if (sub(/^- /, "", line))
            result = result ".IP \\(bu 2\n"
        else if (next_state != state || (line == "" && i > 1 && i < count - 1))
            result = result ".PP\n" (next_state == "table" ? ".EX\n" : "")
        state = next_state
        if (state == "item")
            sub(/^ +/, "", line)
        if (line != "")
            result = result escape(line) "\n"
    }
    return result (state == "table" ? ".EE\n" : "")
}

# The comment's first clause, for the NAME line that apropos searches.
function summary(comment,    lines, count, i, text) {
    count = split(comment, lines, "\n")
    for (i = 1; i < count; i++)
        text = text without_markers(lines[i]) " "
    sub(/^ +/, "", text)
    sub(/[.:;] .*/, "", text)
    return escape(tolower(substr(text, 1, 1)) substr(text, 2))
}

# The definitions of the types that a text names, and of those that they name in turn.
function types_in(text,    is_shown, has_grown, i, result) {
    do {
        has_grown = 0
        for (i = 1; i <= type_count; i++) {
            if (!(i in is_shown) && text ~ (type_name[i] "[^a-z0-9_]")) {
                has_grown = is_shown[i] = 1
                text = text type_text[i]
            }
        }
    } while (has_grown)
    for (i = 1; i <= type_count; i++) {
        if (i in is_shown)
            result = result (result == "" ? "" : "\n") type_text[i]
    }
    return result
}

function heading(name, description) {
    return ".TH " toupper(name) " 3 \"\" \"jitunwind " version "\" \"jitunwind manual\"\n.ad l\n.nh\n" \
        ".SH NAME\n" name " \\- " description "\n" \
        ".SH LIBRARY\nlibjitunwind (\\fB\\-ljitunwind\\fR)\n"
}

function write_page(name, text,    path) {
    path = directory "/" name ".3"
    printf "%s", text >path
    close(path)
}

function write_function_page(n,    text, types, i) {
    text = heading(function_name[n], summary(function_comment[n])) \
        ".SH SYNOPSIS\n" verbatim("#include <jitunwind.h>\n\n" prototype[n]) \
        ".SH DESCRIPTION\n" prose(function_comment[n])
    if (section_notes[function_section[n]] != "")
        text = text ".SH NOTES\n" section_notes[function_section[n]]
    types = types_in(prototype[n] function_comment[n])
    if (types != "")
        text = text ".SH TYPES\n" verbatim(types)
    text = text ".SH SEE ALSO\n"
    for (i = 1; i <= function_count; i++) {
        if (i != n && function_section[i] == function_section[n])
            text = text ".BR " function_name[i] " (3),\n"
    }
    write_page(function_name[n], text ".BR jitunwind (3)\n")
}

function write_overview(    text, i, all_types) {
    text = heading("jitunwind", "a stack unwinder for JIT code") \
        ".SH SYNOPSIS\n" verbatim("#include <jitunwind.h>\n") \
        ".SH DESCRIPTION\n" prose(overview) ".SH FUNCTIONS\n"
    for (i = 1; i <= function_count; i++) {
        if (function_section[i] != function_section[i - 1])
            text = text ".SS " escape(function_section[i]) "\n"
        text = text ".TP\n.BR " function_name[i] " (3)\n" summary(function_comment[i]) "\n"
    }
    for (i = 1; i <= type_count; i++)
        all_types = all_types type_name[i] " "
    write_page("jitunwind", text ".SH TYPES\n" verbatim(types_in(all_types)) ".SH SEE ALSO\n.BR jitunwind (1)\n")
}

# Returns the current line together with the following ones, up to the first that matches.
function read_until(pattern,    text) {
    text = $0 "\n"
    while ($0 !~ pattern && (getline) > 0)
        text = text $0 "\n"
    return text
}

function first_match(text, pattern) {
    return match(text, pattern) ? substr(text, RSTART, RLENGTH) : ""
}

/^\/\* ---- .* ---- \*\/$/ {
    section = substr($0, 9, length($0) - 16)
    next
}

/^\/\*/ {
    comment = read_until("[*]/$")
    is_comment_used = overview == ""
    if (overview == "")
        overview = comment
    next
}

/^JITUNWIND_API / {
    sub(/^JITUNWIND_API /, "")
    text = read_until(";$")
    gsub(/\n              /, "\n", text) # the width of the prefix that was removed
    prototype[++function_count] = text
    name = first_match(text, "jitunwind_[a-z0-9_]+[(]")
    function_name[function_count] = substr(name, 1, length(name) - 1)
    function_comment[function_count] = comment
    function_section[function_count] = section
    is_comment_used = 1
    if (comment == "") {
        print FILENAME ":" FNR ": " function_name[function_count] " has no comment above it" >"/dev/stderr"
        has_failed = 1
    }
    next
}

/^(struct|enum|typedef) / {
    type_name[++type_count] = first_match($0, /^typedef/ ? "jitunwind_[a-z0-9_]+" : "^[a-z]+ [a-z0-9_]+")
    type_text[type_count] = comment read_until(/[{]/ ? "^};" : ";$")
    comment = ""
    next
}

{
    if ($0 == "" && comment != "" && !is_comment_used)
        section_notes[section] = section_notes[section] (section_notes[section] == "" ? "" : ".PP\n") prose(comment)
    comment = ""
}

END {
    if (has_failed)
        exit 1
    for (n = 1; n <= function_count; n++)
        write_function_page(n)
    write_overview()
}
