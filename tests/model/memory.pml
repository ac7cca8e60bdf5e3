/* A weak memory, for two threads. Every store is kept, and a load may return any that is not older
 * than what its thread has seen of that location. Only acquires, releases and fences carry what one
 * thread has seen to another, so loads and stores appear reordered, as on ARM.
 *
 * A load cannot appear to come after a later store here. Plain data therefore goes through use(),
 * which fails unless the last use is ordered before this one.
 *
 * The including file defines LOCATIONS. A barrier is removed with -DWITHOUT=its_name. */

#define MOST_STORES 6
#define RELAXED false
#define BARRIER(name) (WITHOUT != name)

typedef View { byte at[LOCATIONS] };
typedef Store { byte value; View seen };
typedef History { byte last; Store stores[MOST_STORES] };

History memory[LOCATIONS];
View seen[2];       /* by each thread */
View acquirable[2]; /* what its next acquire fence will add */
View released[2];   /* what it had seen at its last release fence */
View fenced;        /* what all had seen at their full fences */
byte place;

#define me _pid
#define LAST(location) memory[location].stores[memory[location].last]

inline merge(into, from) {
    for (place : 0 .. LOCATIONS - 1) {
        into.at[place] = (from.at[place] > into.at[place] -> from.at[place] : into.at[place])
    };
    place = 0
}

inline take(location, result, acquires) {
    result = memory[location].stores[seen[me].at[location]].value;
    merge(acquirable[me], memory[location].stores[seen[me].at[location]].seen);
    if
    :: acquires -> merge(seen[me], memory[location].stores[seen[me].at[location]].seen)
    :: else
    fi
}

inline load(location, result, acquires) {
    atomic {
        do
        :: seen[me].at[location] < memory[location].last -> seen[me].at[location]++
        :: break
        od;
        d_step { take(location, result, acquires) }
    }
}

inline put(location, new_value, releases) {
    memory[location].last++;
    seen[me].at[location] = memory[location].last;
    LAST(location).value = new_value;
    if
    :: releases -> merge(LAST(location).seen, seen[me])
    :: else -> merge(LAST(location).seen, released[me])
    fi
}

inline store(location, new_value, releases) {
    d_step { put(location, new_value, releases) }
}

/* Reads the newest value, and replaces it if the condition then holds. */
inline update(location, result, condition, new_value, acquires, releases) {
    d_step {
        seen[me].at[location] = memory[location].last;
        take(location, result, acquires);
        if
        :: condition ->
            put(location, new_value, releases);
            merge(LAST(location).seen, memory[location].stores[memory[location].last - 1].seen)
        :: else
        fi
    }
}

inline acquire_fence(is_there) {
    d_step { if :: is_there -> merge(seen[me], acquirable[me]) :: else fi }
}

inline release_fence(is_there) {
    d_step { if :: is_there -> merge(released[me], seen[me]) :: else fi }
}

inline full_fence(is_there) {
    d_step {
        if
        :: is_there ->
            merge(seen[me], acquirable[me]);
            merge(seen[me], fenced);
            merge(fenced, seen[me]);
            merge(released[me], seen[me])
        :: else
        fi
    }
}

inline use(location) {
    d_step {
        assert(seen[me].at[location] == memory[location].last);
        put(location, 0, RELAXED)
    }
}
