# Prepares the page's files for embedding. It removes comments, indentation and empty lines.
s,/\*\*?[^*]*\*/,,g
/^ *\/\*\*/,/\*\//d
/^ *\/\//d
s/^ +//
/^$/d
# The modules share one scope once they are joined. So an import must be one line that renames nothing, and no two
# modules may declare one name at their top level. A browser refuses the script if they do.
/^import /d
s/^export //
