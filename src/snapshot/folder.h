/* The sink that writes each snapshot into a new numbered folder. */
#pragma once

#include "base/vector.h"
#include "snapshot/sink.h"

/* The folders that had to be made for a directory, outermost first. */
typedef VECTOR(char *) made_folders;

/* Creates `directory` and its parents if need be, and checks that it can be written. */
MUST_CHECK struct error *folder_sink_prepare(const char *directory, made_folders *made);

/* Removes those that are still empty, and frees the list. */
void made_folders_tidy(made_folders *made);

/* Snapshots become DIRECTORY/0001 and so on, after the highest that is there. Several sinks and
 * processes can share a directory. Nothing that a sink is given affects a file's name. */
struct snapshot_sink *folder_sink_new(const char *directory);
