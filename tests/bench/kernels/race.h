// Checks that contenders agree, times them in turns, and reports.
#pragma once

#include "contenders.h"

namespace gcmcrypt::bench {

struct Standing {
  std::string name;
  double speed;  // GB/s, the median round
  double ratio;  // ours to theirs: the median of the rounds' own ratios, which drift affects least
};

// One for each contender, of which the first is ours.
std::vector<Standing> race(Work& work, const std::vector<Contender>& contenders);

struct Result {
  std::string label;
  Standing ours;
  Standing peer;     // the fastest
  double reference;  // our ratio to release 1.1.0, or a paper's figure; zero for none
};

std::string cpu_name();
void print_heading(std::string_view title, std::string_view reference);
void print_row(const Result& result);

}  // namespace gcmcrypt::bench
