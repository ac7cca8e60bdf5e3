/* Reads a number with a unit, such as "15s", "1h 30m" or "1.5GB". */
#pragma once

enum dimension { IN_SECONDS, IN_MILLISECONDS, IN_MEGABYTES, IN_HERTZ, AS_COUNT };

/* Returns the quantity in a dimension's own unit, which is also that of a bare number. It returns 0
 * if the text is not a quantity of that dimension, or is not a whole number from 1 to `most`. */
unsigned quantity_read(const char *text, enum dimension dimension, unsigned most);
