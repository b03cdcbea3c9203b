/* What the source says about a type or a member, beyond its layout. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"

/* Appends the type of an entry as it is written without a name: "struct conn *", "char[16]". */
void append_type_text(Dwarf_Die *die, struct buffer *out);
/* Likewise for an entry that is a type itself. */
void append_type_name(Dwarf_Die *type, struct buffer *out);

/* Whether `matches` accepts a name of an entry's type or of its elements: that of any typedef on
 * the way, of the type itself, or a qualifier such as "volatile" or "_Atomic". */
bool type_has_name(Dwarf_Die *die, bool (*matches)(const char *name));

/* Appends the path of the file that declares an entry, if that is known. */
void append_declaring_file(Dwarf_Die *die, struct buffer *out);
