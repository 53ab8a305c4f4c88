// Times Ruckig's update as it chases a stream of targets, and prints the mean seconds of a cycle.
// Its input is the cycle, each joint's limits of speed, acceleration and jerk, and then rows of a time and a pose.
// With any argument, its joints are not synchronised.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <ruckig/ruckig.hpp>
#include <vector>

constexpr size_t JOINTS = 7, ROUNDS = 21;
using Pose = std::array<double, JOINTS>;

std::istream &operator>>(std::istream &in, Pose &pose) {
  for (double &value : pose) in >> value;
  return in;
}

int main(int argument_count, char **) {
  double cycle, time;
  ruckig::InputParameter<JOINTS> start;
  std::cin >> cycle >> start.max_velocity >> start.max_acceleration >> start.max_jerk;
  std::vector<std::pair<double, Pose>> targets;
  for (Pose pose; std::cin >> time >> pose;) targets.emplace_back(time, pose);
  start.current_position = start.target_position = targets[0].second;
  if (argument_count > 1) start.synchronization = ruckig::Synchronization::None;

  std::vector<double> seconds;
  for (size_t round = 0; round < ROUNDS; round++) {
    ruckig::Ruckig<JOINTS> generator(cycle);
    ruckig::OutputParameter<JOINTS> output;
    auto input = start;
    size_t cycles = 0;
    auto began = std::chrono::steady_clock::now();
    for (auto &[due, pose] : targets) {
      for (; cycles * cycle < due; cycles++) {
        if (generator.update(input, output) < 0) return 1;
        output.pass_to_input(input);
      }
      input.target_position = pose;
    }
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() / cycles);
  }
  std::ranges::sort(seconds);
  std::cout << seconds[ROUNDS / 2] << "\n";
}
