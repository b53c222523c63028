# awk -f layers.awk layers FILE...: prints each include that goes against the table of layers.

function folder_of(path) {
    sub(/\/[^\/]*$/, "", path)
    return path
}

function complain(text) {
    print FILENAME ":" FNR ": " text
    status = 1
}

NR == FNR && NF > 0 && !/^#/ {
    for (i = 2; i <= NF; i++) {
        if (!($i in listed))
            complain($i " must stand above " $1)
        for (folder in listed)
            if (($i, folder) in allowed)
                allowed[$1, folder] = 1
    }
    listed[$1] = allowed[$1, $1] = 1
}

NR == FNR { next }

FNR == 1 {
    own = folder_of(FILENAME)
    if (!(own in listed))
        complain("the folder " own " is not in scripts/layers")
}

/^#include ".*\// && own in listed {
    split($0, part, "\"")
    if (!((own, folder_of(part[2])) in allowed))
        complain(own " may not include " folder_of(part[2]) "; see scripts/layers")
}

END { exit status }
