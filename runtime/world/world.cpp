// The entry points of <weft/world.hpp>.

#include "weft/world.hpp"

#include "sched/locals.hpp"
#include "sched/roots.hpp"
#include "world/session.hpp"

namespace weft {
namespace {

auto as_view(const detail::callback<goroutine_view>& visit) {
  return [&visit](detail::stopped_goroutine each) {
    visit.call(visit.target, {each.subject, each.where});
  };
}

}  // namespace

void detail::stop_the_world(callback<world&> inside) {
  with_world_stopped(callback<std::nullptr_t>::to([&](std::nullptr_t) {
    world stopped;
    inside.call(inside.target, stopped);
  }));
}

bool detail::suspend(std::uint64_t id, callback<goroutine_view> inside) {
  return with_goroutine_stopped(id, callback<stopped_goroutine>::to(as_view(inside)));
}

void world::report_roots(detail::word_callback visit) {
  detail::root_sink sink(visit);
  detail::visit_goroutines(
      detail::callback<detail::stopped_goroutine>::to(
          [&](detail::stopped_goroutine each) { each.report(detail::scan::precise, sink); }),
      /*unborn=*/true);
  detail::report_root_sources(sink);
  sink.flush();
}

void world::list_goroutines(detail::callback<goroutine_view> visit) {
  detail::visit_goroutines(detail::callback<detail::stopped_goroutine>::to(as_view(visit)));
}

std::uint64_t goroutine_view::id() const noexcept { return subject_->id; }

const char* goroutine_view::name() const noexcept { return detail::name_of(*subject_); }

goroutine_status goroutine_view::state() const noexcept {
  return detail::stopped_goroutine{*subject_, where_}.status();
}

std::size_t goroutine_view::backtrace(std::span<void*> addresses) const noexcept {
  return detail::stopped_goroutine{*subject_, where_}.trace(addresses);
}

void goroutine_view::report(detail::scan kind, detail::word_callback visit) const {
  detail::root_sink sink(visit);
  detail::stopped_goroutine{*subject_, where_}.report(kind, sink);
  sink.flush();
}

}  // namespace weft
