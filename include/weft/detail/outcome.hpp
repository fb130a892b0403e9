// What a function returned or threw, on its way from one goroutine to another.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace weft::detail {

template <typename Result>
class outcome {
 public:
  template <typename Function, typename... Arguments>
  void capture(Function&& function, Arguments&&... arguments) {
    const auto call = [&]() -> Result {
      return std::invoke(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
    };
#if __cpp_exceptions
    try {
      store(call);
    } catch (...) {
      exception_ = std::current_exception();
    }
#else
    store(call);
#endif
  }

  Result take() {
    if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
    if constexpr (std::is_reference_v<Result>) {
      return static_cast<Result>(*value_.value());
    } else if constexpr (!std::is_void_v<Result>) {
      // A checked access, since static analysers cannot see the goroutine store the value.
      return std::move(value_.value());
    }
  }

  const std::exception_ptr& exception() const noexcept { return exception_; }

 private:
  template <typename Call>
  void store(const Call& call) {
    if constexpr (std::is_reference_v<Result>) {
      Result referent = call();
      value_.emplace(std::addressof(referent));
    } else if constexpr (std::is_void_v<Result>) {
      call();
    } else {
      value_.emplace(call());
    }
  }

  std::optional<std::conditional_t<std::is_object_v<Result>, std::remove_cv_t<Result>,
                                   std::add_pointer_t<Result>>>
      value_;
  std::exception_ptr exception_;
};

}  // namespace weft::detail
