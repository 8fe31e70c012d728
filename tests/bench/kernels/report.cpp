#include <cstdio>
#include <fstream>
#include <map>

#include "race.h"

namespace gcmcrypt::bench {

// A virtual machine often hides the name, but not the numbers.
std::string cpu_name() {
  std::map<std::string, std::string> fields;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (colon != std::string::npos) fields[line.substr(0, line.find('\t'))] = line.substr(colon + 2);
  }
  return fields["model name"] + " (family " + fields["cpu family"] + ", model " + fields["model"] + ")";
}

void print_heading(std::string_view title, std::string_view reference) {
  std::printf("\n| %s | Kernel | GB/s | Fastest peer | GB/s | Ratio | %s |\n|---|---|--:|---|--:|--:|--:|\n",
              std::string(title).c_str(), std::string(reference).c_str());
}

void print_row(const Result& result) {
  std::printf("| %s | `%s` | %#.3g | %s | %#.3g | %.2f | ", result.label.c_str(), result.ours.name.c_str(),
              result.ours.speed, result.peer.name.c_str(), result.peer.speed, result.peer.ratio);
  if (result.reference != 0) std::printf("%.2f ", result.reference);
  std::printf("|\n");
  std::fflush(stdout);
}

}  // namespace gcmcrypt::bench
