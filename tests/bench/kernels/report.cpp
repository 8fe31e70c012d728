#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iomanip>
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
  std::printf("\n| %s | Kernel | GB/s | Compared with | GB/s | Ratio | %s |\n|---|---|--:|---|--:|--:|--:|\n",
              std::string(title).c_str(), std::string(reference).c_str());
}

void print_row(const Result& result) {
  std::printf("| %s | `%s` | %#.3g | %s | %#.3g | %.2f | ", result.label.c_str(), result.kernel.c_str(),
              result.our_speed, result.peer.c_str(), result.peer_speed, result.ratio);
  if (result.reference != 0) std::printf("%.2f ", result.reference);
  std::printf("|\n");
  std::fflush(stdout);
}

void write_chart(std::ostream& svg, const std::vector<Result>& results) {
  constexpr double kLeft = 330, kLongestBar = 380, kTop = 56, kRow = 34;
  double top_speed = 0;
  for (const Result& result : results) top_speed = std::max({top_speed, result.our_speed, result.peer_speed});

  const auto bar = [&](double y, double speed, const char* color) -> std::ostream& {
    const double width = kLongestBar * speed / top_speed;
    return svg << "<rect x='" << kLeft << "' y='" << y << "' width='" << width << "' height='13' fill='"
               << color << "'/><text x='" << kLeft + width + 6 << "' y='" << y + 11 << "'>" << speed;
  };

  svg << std::fixed << std::setprecision(2) << "<svg xmlns='http://www.w3.org/2000/svg' width='880' height='"
      << kTop + kRow * static_cast<double>(results.size()) + 10
      << "' font-family='sans-serif' font-size='12'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n"
      << "<text x='16' y='30' font-size='15'>AES-256 on one core, GB/s: " << cpu_name() << "</text>\n";
  double y = kTop;
  for (const Result& result : results) {
    svg << "<text x='" << kLeft - 10 << "' y='" << y + 18 << "' text-anchor='end'>" << result.label << ", "
        << result.kernel << "</text>\n";
    bar(y, result.our_speed, "#1f6feb") << " gcmcrypt, " << result.ratio << "&#215;</text>\n";
    bar(y + 14, result.peer_speed, "#afb8c1") << " " << result.peer << "</text>\n";
    y += kRow;
  }
  svg << "</svg>\n";
}

}  // namespace gcmcrypt::bench
