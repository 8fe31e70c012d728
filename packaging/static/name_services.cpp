// A static glibc would load the modules that /etc/nsswitch.conf names, and can crash in those of another
// version. This keeps it to the two that are built in.
#include <nss.h>

namespace {

[[gnu::constructor]] void use_built_in_name_services() {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("group", "files");
  __nss_configure_lookup("passwd", "files");
}

}  // namespace
