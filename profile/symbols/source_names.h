/* Rewrites the names that the C# compiler and the runtime generate as the source has them. */
#pragma once

#include "base/text.h"

/* Appends a frame's name for display. Any name but these is appended as it is.
 *
 *   Shop!Cart.<Save>d__3.MoveNext          Shop!Cart.Save           an async method or iterator
 *   Shop!Cart.<>c.<Save>b__3_0             Shop!Cart.Save.lambda#1  a lambda
 *   Shop!Cart.<Save>g__Check|3_1           Shop!Cart.Save.Check     a local function
 *   Program.<Main>$                        Program.Main             top-level statements
 *
 * So several names may give the same result. */
void source_name_add(struct text *shown, const char *name);

/* Appends a type's name in the form that methods' names use, given the form that reflection uses:
 * Shop.Cache`1+Entry[System.Int32] becomes Shop.Cache.Entry<System.Int32>. A name that already has
 * that form is appended as it is. */
void source_name_add_type(struct text *shown, const char *name);
