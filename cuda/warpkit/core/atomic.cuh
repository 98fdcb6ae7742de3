// Atomics on 32- and 64-bit integers with a scope and an order, as in the C++ memory model.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit {

// The threads that an operation is atomic for, and orders memory for.
enum class Scope { BLOCK, DEVICE, SYSTEM };

enum class MemoryOrder { RELAXED, ACQUIRE, RELEASE, ACQUIRE_RELEASE };

// PTX spells the scope and the width in the instruction, which must be a literal.
#define WARPKIT_SCOPED(before, after, ...)                                                          \
  if constexpr (SCOPE == Scope::BLOCK) asm volatile(before ".cta" after : __VA_ARGS__ : "memory");  \
  if constexpr (SCOPE == Scope::DEVICE) asm volatile(before ".gpu" after : __VA_ARGS__ : "memory"); \
  if constexpr (SCOPE == Scope::SYSTEM) asm volatile(before ".sys" after : __VA_ARGS__ : "memory");

// Orders this thread's earlier accesses before its later ones, as seen from SCOPE.
template <Scope SCOPE = Scope::DEVICE>
WARPKIT_FN void fence() {
  WARPKIT_SCOPED("fence.acq_rel", ";", :)
}

// A view of an integer in global or shared memory that threads use at once.
template <class T, Scope SCOPE = Scope::DEVICE>
class Atomic {
  static_assert((sizeof(T) == 4 || sizeof(T) == 8) && T(1) / 2 == 0, "a 32- or 64-bit integer");

  using Word = detail::Bits<T>;

 public:
  WARPKIT_FN explicit Atomic(T* at) : at_(at) {}

  WARPKIT_FN T load(MemoryOrder order = MemoryOrder::RELAXED) const {
    return ordered(order, [&](Word& value) {
      if constexpr (sizeof(T) == 4) {
        WARPKIT_SCOPED("ld.relaxed", ".b32 %0, [%1];", "=r"(value) : "l"(at_))
      } else {
        WARPKIT_SCOPED("ld.relaxed", ".b64 %0, [%1];", "=l"(value) : "l"(at_))
      }
    });
  }

  WARPKIT_FN void store(T value, MemoryOrder order = MemoryOrder::RELAXED) const {
    ordered(order, [&](Word&) {
      if constexpr (sizeof(T) == 4) {
        WARPKIT_SCOPED("st.relaxed", ".b32 [%0], %1;", : "l"(at_), "r"(value))
      } else {
        WARPKIT_SCOPED("st.relaxed", ".b64 [%0], %1;", : "l"(at_), "l"(value))
      }
    });
  }

  // These return the value that was there before.
#define WARPKIT_UPDATE(name, function, Number)                                          \
  WARPKIT_FN T name(T value, MemoryOrder order = MemoryOrder::RELAXED) const {          \
    return ordered(order, [&](Word& old) {                                              \
      Number* at = reinterpret_cast<Number*>(at_);                                      \
      if constexpr (SCOPE == Scope::BLOCK) old = function##_block(at, Number(value));   \
      if constexpr (SCOPE == Scope::DEVICE) old = function(at, Number(value));          \
      if constexpr (SCOPE == Scope::SYSTEM) old = function##_system(at, Number(value)); \
    });                                                                                 \
  }
  WARPKIT_UPDATE(exchange, atomicExch, Word)
  WARPKIT_UPDATE(fetch_add, atomicAdd, Word)
  WARPKIT_UPDATE(fetch_and, atomicAnd, Word)
  WARPKIT_UPDATE(fetch_or, atomicOr, Word)
  WARPKIT_UPDATE(fetch_xor, atomicXor, Word)
  WARPKIT_UPDATE(fetch_min, atomicMin, T)
  WARPKIT_UPDATE(fetch_max, atomicMax, T)
#undef WARPKIT_UPDATE

  // Stores `value` if `expected` is there.
  WARPKIT_FN T compare_exchange(T expected, T value, MemoryOrder order = MemoryOrder::RELAXED) const {
    return ordered(order, [&](Word& old) {
      Word* at = reinterpret_cast<Word*>(at_);
      if constexpr (SCOPE == Scope::BLOCK) old = atomicCAS_block(at, Word(expected), Word(value));
      if constexpr (SCOPE == Scope::DEVICE) old = atomicCAS(at, Word(expected), Word(value));
      if constexpr (SCOPE == Scope::SYSTEM) old = atomicCAS_system(at, Word(expected), Word(value));
    });
  }

 private:
  template <class Access>
  WARPKIT_FN static T ordered(MemoryOrder order, Access access) {
    Word result = 0;
    if (order == MemoryOrder::RELEASE || order == MemoryOrder::ACQUIRE_RELEASE) fence<SCOPE>();
    access(result);
    if (order == MemoryOrder::ACQUIRE || order == MemoryOrder::ACQUIRE_RELEASE) fence<SCOPE>();
    return result;
  }

  T* at_;
};

#undef WARPKIT_SCOPED

}  // namespace warpkit
