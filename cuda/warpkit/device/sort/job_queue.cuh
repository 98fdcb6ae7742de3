// Hands a list of jobs to the blocks of a grid, in order.
#pragma once
#include <warpkit/device/sort/plan.cuh>

namespace warpkit::detail {

// Taking a ticket, reading its job and fetching that job's data each wait for the one before. So the first warp keeps
// one job at each of those stages, and no block ever waits for more than one of them.
template <class Job>
class JobQueue {
 public:
  // `slots` is shared memory for two jobs. Without a list the queue is empty.
  WARPKIT_FN JobQueue(const Job* jobs, JobCount* count, Job* slots) : jobs_(jobs), count_(count), slots_(slots) {
    if (!jobs || warp_index() > 0) return;
    const u32 first = read(blockIdx.x);
    word_ = read(blockIdx.x + gridDim.x);
    ticket_ = blockIdx.x - gridDim.x;
    if (lane_index() < WORDS) words()[WORDS + lane_index()] = first;
  }

  // Puts the next job in the first slot, and has one thread call prefetch(the job after it). Returns whether there was
  // one. All of the block calls it, and it is a barrier.
  template <class Prefetch>
  WARPKIT_FN bool pop(Prefetch prefetch) {
    __syncthreads();
    if (warp_index() == 0) {
      if (lane_index() < WORDS)
        words()[lane_index()] = words()[WORDS + lane_index()], words()[WORDS + lane_index()] = word_;
      __syncwarp();
      word_ = read(3 * gridDim.x + shuffle(ticket_, 0));  // Each block's first three need no ticket.
      if (lane_index() == 0 && slots_[1].begin != END) {
        ticket_ = atomicAdd(&count_->taken, 1);
        prefetch(slots_[1]);
      }
    }
    __syncthreads();
    return slots_[0].begin != END;
  }

 private:
  static constexpr u32 WORDS = sizeof(Job) / sizeof(u32);
  static constexpr u64 END = ~0ull;

  const Job* jobs_;
  JobCount* count_;
  Job* slots_;
  u32 word_ = 0, ticket_ = 0;

  WARPKIT_FN u32* words() const { return reinterpret_cast<u32*>(slots_); }

  // This lane's word of a job. Past the end of the list, all are ones.
  WARPKIT_FN u32 read(u32 index) const {
    return index < count_->count && lane_index() < WORDS ? reinterpret_cast<const u32*>(jobs_ + index)[lane_index()]
                                                         : ~0u;
  }
};

}  // namespace warpkit::detail
