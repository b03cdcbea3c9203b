/* Which of the shipped configuration files suits a CPU. */
#pragma once

/* Uses only events that the kernel names on every CPU. */
#define GENERIC_CONFIG "generic.conf"

/* The base name of the file for the first CPU in the text of /proc/cpuinfo. Never NULL. */
const char *cpu_model_config(const char *cpuinfo);
