// Seeded random programs, held against what a bounded first-in, first-out queue could have done.
// --gtest_random_seed=N tries other programs.
#include <algorithm>
#include <array>
#include <deque>
#include <random>
#include <span>

#include "sync_support.hpp"

namespace weft_test {
namespace {

constexpr std::array<std::size_t, 4> capacities{0, 0, 1, 3};
constexpr int channel_count = capacities.size();

class dice {
 public:
  dice(int seed, int stream) {  // NOLINT(bugprone-random-generator-seed): seeded here.
    std::seed_seq sequence{GTEST_FLAG_GET(random_seed), seed, stream};
    engine_.seed(sequence);
  }
  int below(int bound) { return static_cast<int>(engine_() % bound); }

 private:
  std::minstd_rand engine_;
};

// With one caller, the model knows every answer.

struct modelled_channel {
  explicit modelled_channel(std::size_t capacity) : real(capacity) {}
  [[nodiscard]] bool can_receive() const { return closed || !values.empty(); }
  [[nodiscard]] bool can_send() const { return closed || values.size() < real.capacity(); }

  weft::chan<int> real;
  std::deque<int> values;
  bool closed = false;
};

void select_once(modelled_channel& source, modelled_channel& sink, int value, dice& random) {
  const bool receives = random.below(3) != 0;
  const bool sends = random.below(3) != 0;
  const auto received = [&](std::optional<int> got) {
    ASSERT_TRUE(receives && source.can_receive());
    ASSERT_EQ(got.value_or(-1), source.values.empty() ? -1 : source.values.front());
    if (got) source.values.pop_front();
  };
  const auto sent = [&] {
    ASSERT_TRUE(sends && sink.can_send() && !sink.closed);
    sink.values.push_back(value);
  };
  const auto neither = [&] {
    ASSERT_FALSE((receives && source.can_receive()) || (sends && sink.can_send()));
  };
  try {
    weft::select(weft::when(receives, weft::on_recv(source.real, received)),
                 weft::when(sends, weft::on_send(sink.real, value, sent)),
                 weft::when(random.below(8) != 0, weft::otherwise(neither)),
                 weft::on_timeout(1us, neither));
  } catch (const weft::channel_closed&) {
    ASSERT_TRUE(sends && sink.closed);
  }
}

GOROUTINE_TEST_ON(channel_model, one_caller_gets_the_answers_of_a_queue, 1, 2, 16) {
  for (int seed = 0; seed < scaled(60); ++seed) {
    dice random(seed, 0);
    std::vector<modelled_channel> channels(capacities.begin(), capacities.end());
    for (int step = 0; step < 200; ++step) {
      modelled_channel& first = channels[random.below(channel_count)];
      select_once(first, channels[random.below(channel_count)], step, random);
      if (random.below(100) == 0 && !std::exchange(first.closed, true)) first.real.close();
      EXPECT_EQ(first.real.size(), first.values.size());
      EXPECT_EQ(first.real.closed(), first.closed);
      ASSERT_FALSE(testing::Test::HasFailure()) << "seed " << seed << ", step " << step;
    }
  }
}

// With many, each call is logged with its span on a shared logical clock, and judged afterwards.

struct event {
  enum class kind : std::uint8_t { nothing, sent, received, found_closed, found_drained, closed };
  kind what = kind::nothing;
  int channel = 0;
  int value = -1;
  long begin = 0;
  long end = 0;
};
using kind = event::kind;
using history = std::vector<event>;

// Each of these is a way in which no order of the calls would suit a queue.
void judge(const history& events, int channel) {
  const auto all = [&](kind what) {
    history chosen;
    std::ranges::copy_if(events, std::back_inserter(chosen), [&](const event& each) {
      return each.channel == channel && each.what == what;
    });
    std::ranges::sort(chosen, {}, &event::value);
    return chosen;
  };
  const history sends = all(kind::sent);
  const history receives = all(kind::received);
  const history closes = all(kind::closed);
  ASSERT_TRUE(std::ranges::equal(sends, receives, {}, &event::value, &event::value))
      << "a value was lost, repeated or invented";
  ASSERT_EQ(closes.size(), 1U);

  long last_receive = 0;
  for (std::size_t one = 0; one < sends.size(); ++one) {
    ASSERT_LT(sends[one].begin, closes[0].end) << "a send succeeded after the close";
    last_receive = std::max(last_receive, receives[one].begin);
    std::size_t held = 0;
    for (std::size_t other = 0; other < sends.size(); ++other) {
      ASSERT_FALSE(sends[one].end < sends[other].begin && receives[other].end < receives[one].begin)
          << "a value overtook another";
      held += sends[other].end <= sends[one].end && receives[other].begin > sends[one].end ? 1 : 0;
    }
    ASSERT_LE(held, capacities.at(channel)) << "the channel held more than its capacity";
  }
  for (const event& each : all(kind::found_closed)) ASSERT_GT(each.end, closes[0].begin);
  for (const event& each : all(kind::found_drained)) {
    ASSERT_GT(each.end, std::max(closes[0].begin, last_receive)) << "the end came too soon";
  }
}

template <bool MayThrow>
class game {
 public:
  explicit game(census& count) : count_(count) {}

  // Only a `patient` player makes calls that nothing but a partner or a close can end.
  history play(dice random, bool patient) {
    history log;
    for (int turn = 0; turn < 120; ++turn) {
      const int value = static_cast<int>(values_.next());
      element offered(count_, value);
      event done{.channel = random.below(channel_count), .value = value, .begin = clock_.next()};
      try {
        take_turn(random, patient, offered, done);
      } catch (const weft::channel_closed&) {
        done.what = kind::found_closed;
      } catch (const std::system_error&) {
        done.what = kind::nothing;
      }
      done.end = clock_.next();
      log.push_back(done);
      EXPECT_EQ(offered.value(), done.what == kind::sent ? -1 : value);
    }
    return log;
  }

  history close_and_drain() {
    history log;
    for (int channel = 0; channel < channel_count; ++channel) {
      const long begin = clock_.next();
      channels_[channel].close();
      log.push_back({kind::closed, channel, -1, begin, clock_.next()});
      while (log.back().what != kind::found_drained) {
        event& done = log.emplace_back(event{.channel = channel, .begin = clock_.next()});
        note(done, channels_[channel].recv());
        done.end = clock_.next();
      }
    }
    return log;
  }

  void cancel_waits() { stops_.at(clock_.next() % stops_.size()).request_stop(); }

 private:
  using element = parcel<MayThrow>;

  static void note(event& done, const std::optional<element>& received) {
    done.what = received ? kind::received : kind::found_drained;
    done.value = received ? received->value() : -1;
  }

  void take_turn(dice& random, bool patient, element& offered, event& done) {
    const std::chrono::microseconds limit(1 + random.below(100));
    const int action = random.below(8);
    std::optional<weft::cancel_scope> timed;
    std::optional<weft::cancel_scope> stoppable;
    if (random.below(4) == 0) stoppable.emplace(stops_.at(random.below(stop_count)).get_token());
    if (random.below(4) == 0 || (!patient && action < 2)) timed.emplace(limit);
    const on_exit innermost_first([&] { timed.reset(); });
    if (random.below(16) == 0) cancel_waits();

    const weft::chan<element>& channel = channels_[done.channel];
    if (action == 0) {
      channel.send(std::move(offered));
      done.what = kind::sent;
    } else if (action == 1) {
      note(done, channel.recv());
    } else if (action == 2) {
      if (channel.try_send(std::move(offered))) done.what = kind::sent;
    } else if (action == 3) {
      if (const auto received = channel.try_recv()) note(done, received);
    } else {
      const int first = random.below(channel_count);
      const auto sources = std::span(channels_).subspan(first, random.below(channel_count - first));
      const auto received = [&](std::size_t index, const std::optional<element>& value) {
        done.channel = first + static_cast<int>(index);
        note(done, value);
      };
      weft::select(
          weft::on_send(channel, offered, [&] { done.what = kind::sent; }),
          weft::on_recv_any(sources, received),
          weft::when(action == 4,
                     weft::on_recv(channel, [&](const auto& value) { note(done, value); })),
          weft::when(action == 5, weft::otherwise()),
          weft::when(!patient || action == 6, weft::on_timeout(limit)));
    }
  }

  static constexpr int stop_count = 64;
  census& count_;
  std::vector<weft::chan<element>> channels_{capacities.begin(), capacities.end()};
  std::array<std::stop_source, stop_count> stops_;
  counter clock_;
  counter values_;
};

// The first player to finish closes the channels under the others. Player 0 is sure to finish.
template <bool MayThrow>
void play_and_judge(int seed, long& delivered) {
  constexpr int players = 8;
  census count;
  game<MayThrow> table(count);
  std::array<history, players + 1> logs;
  counter finished;
  mixed_crowd(players, [&](int index) {
    logs.at(index) = table.play(dice(seed, index), index % 2 == 1);
    if (finished.next() == 0) logs.back() = table.close_and_drain();
  });
  history events;
  for (const history& log : logs) events.insert(events.end(), log.begin(), log.end());
  for (int channel = 0; channel < channel_count; ++channel) judge(events, channel);
  EXPECT_EQ(count.alive.get(), 0);
  EXPECT_EQ(count.relocated.get(), 0);
  delivered += std::ranges::count(events, kind::received, &event::what);
}

GOROUTINE_TEST_ON(channel_model, closes_timeouts_and_cancellations_race_sends, 1, 2, 16) {
  long delivered = 0;
  for (int seed = 0; seed < 6 + scaled(24); ++seed) {
    (seed % 2 == 0 ? play_and_judge<false> : play_and_judge<true>)(seed, delivered);
    ASSERT_FALSE(testing::Test::HasFailure()) << "seed " << seed;
  }
  EXPECT_GT(delivered, 50);
}

}  // namespace
}  // namespace weft_test
