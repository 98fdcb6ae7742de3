// Hands a list of jobs to the blocks of a grid, in order.
#pragma once
#include <warpkit/device/radix_sort/arguments.cuh>

namespace warpkit::detail {

// A queue lives in shared memory, so that it costs the job no registers. Taking a ticket from the counter and reading
// the job of that number are both trips to L2, so a block makes them ahead of time: the first two jobs early, and the
// second one job early.
template <class Job>
class JobQueue {
 public:
  // What the first warp has asked for and not yet received.
  struct Pending {
    u32 ticket, word;
  };

  // The job at hand, and the one after it. Past the end of the list, a job has size 0.
  WARPKIT_FN const Job& job(u32 turn) const { return slots_[turn % 2]; }

  // A vote, which tells the compiler that a loop over the jobs keeps the warp together.
  WARPKIT_FN bool has_job(u32 turn) const { return __any_sync(ALL_LANES, job(turn).size); }

  // All of the block calls it, and it ends in a barrier.
  WARPKIT_FN void open(const Job* jobs, u32 count) {
    if (warp_index() == 0) {
      write(0, read(jobs, count, blockIdx.x));
      if (lane_index() == 0) count_ = count, ticket_ = blockIdx.x + gridDim.x;
    }
    __syncthreads();
  }

  // The same for a list of one job, which is this block's.
  WARPKIT_FN void open(Job only) {
    if (threadIdx.x == 0) slots_[0] = only, count_ = ticket_ = 0;
    __syncthreads();
  }

  // After a barrier, asks for the job of the next turn.
  WARPKIT_FN Pending request(const Job* jobs, JobCount* count) const {
    if (warp_index() > 0) return {};
    // An increment, because ptxas merges a warp's additions, and would wait for the result to share it out.
    return {lane_index() == 0 && ticket_ < count_ ? atomicInc(&count->taken, ~1u) : count_,
            read(jobs, count_, ticket_)};
  }

  // After another barrier, makes that the job of `turn`, from the next barrier on.
  WARPKIT_FN void receive(Pending pending, u32 turn) {
    if (warp_index() > 0) return;
    write(turn, pending.word);
    if (lane_index() == 0) ticket_ = 2 * gridDim.x + pending.ticket;
  }

 private:
  static constexpr u32 WORDS = sizeof(Job) / sizeof(u32);

  Job slots_[2];
  u32 count_, ticket_;

  // This lane's word of a job.
  WARPKIT_FN static u32 read(const Job* jobs, u32 count, u32 index) {
    if (index >= count) return 0;
    return reinterpret_cast<const u32*>(jobs + index)[min(lane_index(), WORDS - 1)];
  }

  WARPKIT_FN void write(u32 turn, u32 word) {
    if (lane_index() < WORDS) reinterpret_cast<u32*>(slots_ + turn % 2)[lane_index()] = word;
  }
};

}  // namespace warpkit::detail
