// Checks that contenders agree, times them in turns, and reports.
#pragma once

#include <ostream>

#include "contenders.h"

namespace gcmcrypt::bench {

struct Result {
  std::string label;
  std::string kernel;
  std::string peer;  // the fastest one
  double our_speed;  // GB/s, the median round
  double peer_speed;
  double ratio;      // the median of the rounds' own ratios, which drift affects least
  double reference;  // a target or a paper's figure; zero for none
};

// The first contender is ours. Fills in the peer, the speeds and the ratio.
void race(const Work& work, const std::vector<Contender>& contenders, Result& result);

std::string cpu_name();
void print_heading(std::string_view title, std::string_view reference);
void print_row(const Result& result);
void write_chart(std::ostream& svg, const std::vector<Result>& results);

}  // namespace gcmcrypt::bench
