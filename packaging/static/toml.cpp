// Debian has toml++ only as a shared library, but its headers hold the implementation.
#define TOML_HEADER_ONLY 0
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
